"""The page, in real Chromium."""

import shutil
from dataclasses import replace

import pytest
from browsing import browser, saved, show  # noqa: F401
from conftest import HOSTILE, SAMPLE, table, with_rows, write
from media import CUES, pictures, sound, write_media
from playwright.sync_api import expect

from erc_pipeline.core.hashing import digest
from erc_pipeline.outputs.pages import evaluation_page


def selected(page):
    return page.locator(".row[aria-selected=true]")


def column(page, file, name="emotion"):
    return [row[name] for row in table(saved(page, file))]


def code(page, row, key):
    page.click(f"#row-{row}")
    page.keyboard.press(key)


def repeated(result, count):
    [dialogue] = result.dialogues
    many = [replace(dialogue.utterances[n % 6], id=str(n), start=3 * n, end=3 * n + 2) for n in range(count)]
    return replace(result, dialogues=[replace(dialogue, utterances=many)])


def confident(result, *confidences):
    return with_rows(result, emotion=["joy"] * 6, probabilities=[{"joy": each} for each in confidences])


def test_seek_correct_reload_save_and_train(show, fresh, sample, tmp_path):
    page = show(fresh.label(sample))
    page.wait_for_function("player.readyState >= 2")
    code(page, 2, "3")
    assert page.evaluate("player.currentTime") == pytest.approx(CUES[2].start, abs=0.01)
    page.fill("#words", "=I got in, didn't I?")
    page.click("#row-5")
    page.click("#choices button:has-text('anger')")
    page.fill("#summary input >> nth=0", "Zoë")
    page.reload()
    expect(page.locator("#row-2")).to_contain_text("fear ✓")
    file = saved(page, tmp_path / "elsewhere/saved.csv")
    assert [row["emotion"] for row in table(file)] == ["", "", "fear", "", "", "anger"]
    assert [row["speaker"] for row in table(file)] == ["Zoë", "Speaker B"] * 3
    second = shutil.copy(file, tmp_path / "second.csv")
    trained = fresh.train(file, second, init="default", epochs=1, output=tmp_path / "model")
    assert not trained.failures
    corrected = fresh.label(file).utterances[2]
    assert (corrected.text, corrected.annotation, len(corrected.modalities)) == ("=I got in, didn't I?", "fear", 3)


def test_a_line_plays_and_stops_and_keys_label_the_line_that_was_chosen(show, labelled_sample, tmp_path):
    result = confident(labelled_sample, 0.9, 0.9, 0.3, 0.9, 0.4, 0.9)
    page = show(with_rows(result, start=[0, 1, 2, 2.5, 4, 5], end=[1, 2, 2.5, 4, 5, 6]))
    page.select_option("#order", "unsure")
    page.keyboard.press("Space")
    page.wait_for_function("player.paused && player.currentTime >= 2.5")
    assert page.evaluate("player.currentTime") < 4
    page.keyboard.press("7")
    page.keyboard.press("Shift+Space")
    expect(page.locator("#row-3")).to_have_class("row heard")
    expect(selected(page)).to_have_id("row-2")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("1")
    assert column(page, tmp_path / "saved.csv") == ["", "", "anger", "", "neutral", ""]


def test_the_keys_still_label_after_the_players_own_button(show, labelled_sample):
    page = show(labelled_sample)
    page.wait_for_function("player.readyState >= 2")
    page.click("#player", position={"x": 24, "y": page.locator("#player").bounding_box()["height"] - 48})
    page.wait_for_function(f"player.currentTime > {CUES[0].start + 0.05}")
    page.keyboard.press("3")
    expect(page.locator("#row-0")).to_contain_text("fear ✓")


def test_the_selection_is_always_in_sight_and_controls_do_not_keep_the_keys(show, labelled_sample, tmp_path):
    page, downloads = show(repeated(labelled_sample, 300)), []
    page.keyboard.press("End")
    expect(page.locator("#row-299")).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(selected(page)).to_have_id("row-0")
    page.keyboard.press("End")
    page.select_option("#by-speaker", "Speaker A")
    expect(selected(page)).to_have_id("row-0")
    expect(selected(page)).to_be_in_viewport()
    page.focus("#by-speaker")
    page.keyboard.press("2")
    page.fill("#search", "nobody says this")
    page.keyboard.press("Escape")
    page.keyboard.press("3")
    page.on("download", lambda download: downloads.append(download))
    assert column(page, tmp_path / "saved.csv") == ["surprise"] + [""] * 299
    page.keyboard.press("Space")
    saved(page, tmp_path / "saved.csv")
    assert len(downloads) == 2


def test_moving_a_line_and_renaming_a_speaker_are_separate_and_all_can_be_undone(show, labelled_sample, tmp_path):
    page, file = show(labelled_sample), tmp_path / "saved.csv"
    page.fill("#speaker", "")
    page.type("#speaker", "Speaker B")
    assert "".join(name[-1] for name in column(page, file, "speaker")) == "BBABAB"
    page.fill("#summary input >> nth=1", "")
    page.keyboard.type("Speaker Bea")  # on the way, it is the other speaker's name
    assert column(page, file, "speaker") == ["Speaker B", "Speaker B", *["Speaker Bea", "Speaker B"] * 2]
    code(page, 3, "4")
    page.fill("#words", "Other words.")
    edited = table(saved(page, file))
    for _ in range(4):
        page.keyboard.press("Control+z")
    assert [(row["speaker"], row["text"], row["emotion"]) for row in table(saved(page, file))] == [
        (cue.speaker, cue.text, "") for cue in CUES
    ]
    for _ in range(4):
        page.click("#redo")
    assert table(saved(page, file)) == edited


def test_recordings_with_one_name_and_script_keep_their_own_codes(show, labelled_sample, tmp_path):
    def of(folder, tail=b""):
        return with_rows(labelled_sample, file=[write(tmp_path / folder / "talk.mp4", SAMPLE.read_bytes() + tail)] * 6)

    code(show(of("first")), 0, "3")
    expect(show(of("second")).locator("#status")).to_have_text("0 checked")
    expect(show(of("first", b"another recording")).locator("#status")).to_have_text("0 checked")
    expect(show(of("first")).locator("#row-0")).to_contain_text("fear ✓")


@pytest.mark.parametrize("timed", [True, False])
def test_edits_follow_their_lines_into_a_page_that_is_written_again(show, labelled_sample, tmp_path, timed):
    nothing = dict.fromkeys(("file", "start", "end"), [None] * 6)
    result = labelled_sample if timed else with_rows(labelled_sample, **nothing)
    page = show(result, labels="calm,tense")
    for row in (0, 2, 3):
        code(page, row, "2")
    [dialogue] = result.dialogues
    changed = [replace(row, text=row.text.replace("got", "get")) for row in dialogue.utterances[1:]]
    show(replace(result, dialogues=[replace(dialogue, utterances=changed)]), labels="calm,bored,tense")
    assert column(page, tmp_path / "saved.csv") == ["", "tense", "tense", "", ""]
    expect(page.locator("#status")).to_contain_text("1 edited line no longer in the transcript")


def test_a_manifests_newer_labels_win_and_a_blind_page_shows_none(show, labelled_sample, tmp_path):
    file, newer = tmp_path / "saved.csv", with_rows(labelled_sample, annotation=["joy", None, "fear", *[None] * 3])
    for blind in (True, False):
        page = show(labelled_sample, blind=blind)
        code(page, 0, "7")
        code(page, 1, "7")
        saved(page, file)
    code(page, 5, "4")
    assert column(show(newer), file) == ["joy", "", "fear", "", "", "sadness"]
    assert column(show(newer, blind=True), file) == [""] * 6
    assert "✓" not in page.inner_text("#rows")


def test_two_tabs_share_their_edits(show, labelled_sample, tmp_path):
    older = show(labelled_sample)
    newer = older.context.new_page()
    newer.goto(older.url)
    code(older, 0, "3")
    code(newer, 1, "4")
    expect(older.locator("#row-1")).to_contain_text("sadness ✓")
    assert column(older, tmp_path / "saved.csv")[:2] == ["fear", "sadness"]


def test_corrections_that_the_first_release_stored_are_taken_over(show, labelled_sample):
    lines = [(row.id, row.file.name, row.start, row.text) for row in labelled_sample.utterances]
    key = digest("dialogue", labelled_sample.labels, False, lines)
    page = show(labelled_sample)
    page.evaluate(f"""localStorage["erc-pipeline/1/{key}"] = '{{"1": {{"emotion": "fear", "speaker": "Ben"}}}}'""")
    page.reload()
    expect(page.locator("#row-1")).to_contain_text("Benfear ✓")


def test_text_stays_text(show, labelled_sample):
    page = show(with_rows(labelled_sample, text=HOSTILE, speaker=["</script><img src=x onerror=alert(1)>"] * 6))
    assert page.locator(".row > :last-child").all_text_contents() == HOSTILE
    assert page.locator("img").count() == 0


def test_a_blind_page_holds_no_answer_and_offers_the_users_labels(show, labelled_sample, tmp_path):
    page = show(labelled_sample, blind=True, labels="calm,tense")
    assert page.evaluate("rows.every((row) => !row.predicted && !row.chances && !row.said)")
    assert "surprise" not in page.inner_text("body")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("2")
    rows = table(saved(page, tmp_path / "saved.csv"))
    assert [row["emotion"] for row in rows[:2]] == ["", "tense"]
    assert "predicted" not in rows[0]


def test_search_filters_and_least_sure_first_with_5000_utterances(show, labelled_sample):
    page = show(repeated(labelled_sample, 5004))
    page.select_option("#order", "unsure")
    least = min(labelled_sample.utterances, key=lambda one: one.confidence)
    expect(page.locator(".row").first).to_contain_text(least.text)
    page.fill("#search", "TRAIN")
    expect(page.locator("#count")).to_have_text("834 shown")
    page.select_option("#by-speaker", "Speaker A")
    expect(page.locator("#count")).to_have_text("0 shown")


def test_a_format_that_the_browser_cannot_play_is_explained_and_can_be_copied(show, pipeline, tmp_path):
    file = write_media(tmp_path / "old #1.mpg", sound(0), frames=pictures(0), codec="mp2", video_codec="mpeg2video")
    (tmp_path / "old #1.srt").write_text("1\n00:00:00,000 --> 00:00:02,000\nA: Hello.")
    result = pipeline.label(file, modalities="text")
    expect(show(result).locator("#unplayable")).to_be_visible()
    page = show(result, playable=True)
    page.wait_for_function("player.videoWidth === 640")
    expect(page.locator("#unplayable")).to_be_hidden()


@pytest.mark.parametrize(
    ("codecs", "lost", "asked"),
    [({"codec": "ac3", "rate": 32000}, "sound", "ac-3"), ({"video_codec": "libx265"}, "picture", "hvc1.1.6.L93.B0")],
)
def test_a_track_that_the_browser_drops_is_named(show, labelled_sample, tmp_path, codecs, lost, asked):
    file = write_media(tmp_path / "talk.mp4", sound(0), frames=pictures(0)[:2], **codecs)
    page = show(with_rows(labelled_sample, file=[file] * 6))
    if page.evaluate(f"""player.canPlayType('video/mp4; codecs="{asked}"')"""):
        pytest.skip("this browser plays that codec")
    expect(page.locator("#unplayable")).to_contain_text(f"cannot play the {lost} of talk.mp4")


def test_a_folder_with_a_broken_and_a_silent_recording_gets_all_its_pages(show, labelled_sample, tmp_path):
    good, broken = write_media(tmp_path / "good.wav", sound(0)), write(tmp_path / "broken.mp4", "not a video")
    dialogues = [replace(with_rows(labelled_sample, file=[x] * 6).dialogues[0], id=x.stem) for x in (broken, good)]
    silent = replace(dialogues[0], id="silent", utterances=[])
    result = replace(labelled_sample, dialogues=[*dialogues, silent], failures=[])
    result.save(tmp_path / "pages", "html", playable=True)
    assert [failure.file for failure in result.failures] == [str(broken)]
    assert len(list(tmp_path.glob("pages/*.playable.mp4"))) == 1
    page = show(tmp_path / "pages/index.html")
    for name, words in (("broken", "broken.mp4: damaged"), ("good", CUES[0].text), ("silent", "No speech was found")):
        page.click(f"a:text-is('{name}')")
        expect(page.locator("body")).to_contain_text(words)
        page.click("text=All dialogues")
    expect(page.locator("li")).to_contain_text("broken.mp4")


def test_the_evaluation_page_names_failures_and_modalities(show, pipeline, tmp_path):
    rows = f"file,start,end,text,emotion\n{SAMPLE},0.5,3,Hello.,joy\ngone.mp4,0,1,Goodbye.,sadness"
    page = show(
        write(tmp_path / "e.html", evaluation_page(pipeline.evaluate(write(tmp_path / "m.csv", rows), split="all")))
    )
    expect(page.locator(".notice")).to_contain_text("gone.mp4: no such file")
    expect(page.locator("body")).to_contain_text("text (2 utterances), audio (1 utterance)")


@pytest.mark.parametrize("curves", [[], ["valence"], ["arousal"], ["valence", "arousal"]], ids=str)
def test_the_keys_the_summary_and_the_curves_fit_a_laptop(show, labelled_sample, curves):
    values = {name: [-1, 0, None, 0.5, 1, 1] if name in curves else [None] * 6 for name in ("valence", "arousal")}
    page = show(with_rows(labelled_sample, **values))
    for part in ("#keys", "#summary", "#timeline", "#choices", "#words", "#save"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert [name for name in values if name in page.inner_text("#legend")] == curves
    # The first speaker's curve rises from the foot of their lane to its top.
    ink = "(x, y) => lanesPicture.getContext('2d').getImageData(xOf(x), y, 1, 1).data[1] < 128"
    first, last = ((cue.start + cue.end) / 2 for cue in (CUES[0], CUES[4]))
    drawn = page.evaluate(f"[[{first}, LANE - 4], [{last}, BARS + 2]].map((point) => ({ink})(...point))")
    assert not curves or drawn == [True, True]
