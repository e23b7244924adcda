"""The page, in real Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from conftest import HOSTILE, table, with_rows
from media import CUES, pictures, sound, write_media
from playwright.sync_api import expect, sync_playwright

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("ERC_PIPELINE_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium; put it on PATH or in ERC_PIPELINE_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request))

    def shown(result, **options):
        result.save(tmp_path / "page.html", **options)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield shown
    page.close()
    assert not problems


def saved(page, file):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file)
    return file


def test_seek_correct_reload_save_and_train(show, fresh, sample, tmp_path):
    page = show(fresh.label(sample))
    page.wait_for_function("player.readyState >= 2")
    page.click("#row-2")
    assert page.evaluate("player.currentTime") == pytest.approx(CUES[2].start, abs=0.01)
    page.keyboard.press("3")
    page.fill("#words", "=I got in, didn't I?")
    page.fill("#speaker", "Zoë")
    page.click("#row-5")
    page.click("#choices button:has-text('anger')")
    page.evaluate(f"player.currentTime = {CUES[0].end - 0.3}; player.muted = true; player.play()")
    expect(page.locator("#row-1")).to_have_attribute("aria-selected", "true")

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
    [dialogue] = labelled_sample.dialogues
    many = [replace(dialogue.utterances[n % 6], id=str(n), start=3 * n, end=3 * n + 2) for n in range(5004)]
    page = show(replace(labelled_sample, dialogues=[replace(dialogue, utterances=many)]))
    page.select_option("#order", "unsure")
    least = min(dialogue.utterances, key=lambda one: one.confidence)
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
