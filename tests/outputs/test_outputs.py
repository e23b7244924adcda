import shutil
from dataclasses import replace

import pytest
from conftest import HOSTILE, SAMPLE, assert_same_labels, cli, table, with_rows, write
from praatio import textgrid
from pympi import Eaf

from erc_pipeline import ErcError
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.transcripts.reading import read_transcript


def test_the_csv_is_a_manifest_that_gives_the_same_labels_after_a_move(pipeline, sample, tmp_path):
    result = pipeline.label(sample)
    result.save(tmp_path / "labels.csv")
    rows = table(tmp_path / "labels.csv")
    assert [(row["emotion"], row["predicted"]) for row in rows] == [("", one.emotion) for one in result.utterances]
    assert list(rows[0]) == list(result.to_pandas())
    moved = shutil.copytree(tmp_path, tmp_path.with_name("moved"))
    sample.unlink()
    assert_same_labels(pipeline.label(moved / "labels.csv"), result)


@pytest.mark.parametrize("suffix", ["csv", "srt", "vtt", "eaf", "TextGrid"])
def test_every_format_reads_back_with_its_text_still_text(labelled_sample, tmp_path, suffix):
    file = tmp_path / f"out.{suffix}"
    texts = HOSTILE if suffix in ("csv", "srt", "vtt") else [*HOSTILE[:2], "a & b", "c", *HOSTILE[4:]]
    result = with_rows(labelled_sample, text=texts)
    result.save(file)
    found = [(u.start, u.end, u.speaker, u.text) for u in read_inputs([file]).utterances()]
    assert found == [(u.start, u.end, u.speaker, u.text) for u in result.utterances]
    assert "surprise" in file.read_text("utf-8")
    if suffix == "csv":
        assert table(file)[0]["text"] == "'=SUM(A1)"
    elif suffix != "TextGrid":
        assert "<script>" not in file.read_text("utf-8")


def test_each_speaker_has_a_tier_even_when_they_overlap_themselves(labelled_sample, tmp_path):
    result = with_rows(labelled_sample, start=[0, 1, 2, 5, 6, 7], end=[3, 2, 4, 6, 7, 8])
    for name in ("a.eaf", "a.TextGrid"):
        result.save(tmp_path / name)
        assert len(read_transcript(tmp_path / name)) == 6
    grid = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False)
    assert grid.tierNames[:6:2] == ("Speaker A", "Speaker A (2)", "Speaker B")
    emotions = Eaf(str(tmp_path / "a.eaf")).get_annotation_data_for_tier("Speaker B emotion")
    assert emotions[0][:3] == (1000, 2000, result.utterances[1].emotion)


def test_the_table_fits_80_columns_and_the_summary_is_tidy(labelled_sample, tmp_path):
    printed = cli("label", SAMPLE, "--summary", tmp_path / "s.csv").stdout
    assert max(map(len, printed.splitlines())) <= 80
    assert "\x1b" not in printed
    assert all(one.emotion in printed for one in labelled_sample.utterances)
    first, _ = table(tmp_path / "s.csv")
    said = labelled_sample.utterances[::2]
    assert (first["speaker"], first["utterances"]) == ("Speaker A", "3")
    assert float(first["seconds"]) == pytest.approx(sum(one.end - one.start for one in said))
    assert float(first["mean_p_joy"]) == pytest.approx(sum(one.probabilities["joy"] for one in said) / 3, abs=1e-5)
    assert sum(float(value) for name, value in first.items() if name.startswith("share_")) == pytest.approx(1, abs=1e-4)


def test_several_dialogues_get_a_file_each_and_an_index(labelled_sample, tmp_path):
    [one] = labelled_sample.dialogues
    several = replace(labelled_sample, dialogues=[replace(one, id=name) for name in ("../up", "index", "a/b", "a_b")])
    for _ in range(2):
        several.save(tmp_path / "out", "html")
    assert len(list(tmp_path.rglob("*.html"))) == len(list(tmp_path.glob("out/*.html"))) == 5
    assert (tmp_path / "out/index.html").read_text("utf-8").count("<a href") == 4
    with pytest.raises(ErcError, match="each gets a file"):
        several.save(tmp_path / "one.srt")


def test_nothing_of_the_users_is_overwritten(pipeline, sample, tmp_path):
    result = pipeline.label(sample)
    checked = write(tmp_path / "checked.csv", "text;emotion\nhi;joy")
    (tmp_path / "link.json").symlink_to(sample)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for path, form, cause in [
        (sample.with_suffix(".srt"), None, "one of the inputs"),
        (tmp_path / "link.json", None, "one of the inputs"),
        (checked, None, "not an unchanged output"),
        (tmp_path, "srt", "did not write"),
    ]:
        with pytest.raises(ErcError, match=cause):
            result.save(path, form)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_notebook_shows_text_as_text(labelled_sample):
    assert "&lt;script&gt;" in with_rows(labelled_sample, text=HOSTILE)._repr_html_()
