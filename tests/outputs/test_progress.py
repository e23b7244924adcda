from erc_pipeline.outputs.progress import Display


def test_in_a_log_progress_comes_as_it_happens_and_not_for_every_step(capsys):
    display = Display(quiet=False)
    with display.shown():
        for done in range(3):
            display.progress("text", done, 3)
        assert capsys.readouterr().err == "text: 0/3\n"
        display.progress("text", 3, 3)
        assert capsys.readouterr().err == "text: 3/3\n"
