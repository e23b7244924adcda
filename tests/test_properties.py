"""Seeded property tests. HYPOTHESIS_PROFILE=fuzz runs them as a fuzzer."""

from contextlib import suppress
from itertools import pairwise

import pytest
from conftest import write
from hypothesis import example, given
from hypothesis import strategies as st

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import Word
from erc_pipeline.core.text_files import tidy
from erc_pipeline.core.windows import windows
from erc_pipeline.extractors.speech.sentences import LONGEST, align, padded, sentences
from erc_pipeline.inputs.numbers import seconds
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.transcripts.reading import READERS, read_transcript
from erc_pipeline.inputs.transcripts.timed_text import read_rttm
from erc_pipeline.outputs.manifest import csv_text

PIECES = [
    *"\n\n\n ,;:-\"'<>[](){}\t=é♪",
    *("WEBVTT\n\n", "\n00:00:01,000 --> 00:00:02,000\n", "\n00:03.000 --> 00:01.000\n", "Ana", "Ana: ", "- ", "NOTE"),
    *("0:02", "[00:00:05]", " #00:00:09-0#", "Ana  0:07\n", "//", ">>", "Date: ", "*A:\t", "Hi. ", "{\\rtf1 "),
    *("<v ", "<v A>", "<i>", "&amp;", "text", "start", "file", "1", "1e999", "f 1 A 1 2 ", "SPEAKER ", '{"segments": '),
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@given(st.integers(0, 400), st.integers(1, 40))
def test_window_cores_cover_a_dialogue_once_at_a_cost_in_proportion(length, size):
    found = windows(length, size, size // 3, size // 6)
    assert [index for window in found for index in window.span[window.inner]] == list(range(length))
    assert all(len(window.span) <= size for window in found)
    assert sum(len(window.span) for window in found) <= 2 * length + size


@given(st.integers(0, 10**8))
def test_every_spelling_of_a_time_reads_the_same(milliseconds):
    whole, part = divmod(milliseconds, 1000)
    spellings = [f"{whole}.{part:03}", f"{whole},{part:03}", f"{whole:,}.{part:03}"]
    spellings.append(f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02},{part:03}")
    assert [seconds(text) for text in spellings] == pytest.approx([milliseconds / 1000] * 4)


@given(SOUP, st.sampled_from([*READERS, ".rttm"]))
def test_any_transcript_gives_ordered_cues_or_a_clear_error(folder, text, suffix):
    file = write(folder / f"a{suffix}", text)
    with suppress(FileError):
        for cue in read_rttm(file) if suffix == ".rttm" else read_transcript(file):
            assert cue.text or suffix == ".rttm"
            assert cue.start is None or 0 <= cue.start <= cue.end


@given(SOUP)
def test_any_manifest_gives_utterances_or_a_failure(folder, text):
    corpus = read_inputs([write(folder / "m.csv", "text,start,file\n" + text)])
    assert bool(corpus.failures) != bool(corpus.dialogues)


@given(st.lists((st.text(max_size=20) | SOUP).map(tidy).filter(lambda text: text and text == tidy(text)), min_size=1))
@example(["=SUM(A1)", "'=1", "-", '"', "text"])
def test_any_text_survives_our_csv(folder, texts):
    file = write(folder / "m.csv", csv_text(["id", "text"], [{"id": "1", "text": text} for text in texts]))
    assert [one.text for one in read_inputs([file]).utterances()] == texts


@given(
    st.lists(st.tuples(st.floats(0, 2), st.floats(0.02, 1), st.sampled_from([" so", " well,", " no."])), max_size=80)
)
def test_utterances_keep_every_word_and_do_not_overlap(timings):
    words, now = [], 0.0
    for pause, length, text in timings:
        words.append(Word(now + pause, now := now + pause + length, text))
    groups = sentences(words)
    assert [word for group in groups for word in group] == words
    assert all(group[-1].end - group[0].start <= LONGEST for group in groups)
    spans = padded([(group[0].start, group[-1].end) for group in groups], [(0, now)], now + 1)
    assert all(before[1] <= after[0] + 1e-3 for before, after in pairwise(spans))
    aligned = align(["".join(word.text for word in group) for group in groups], words)
    assert aligned == [(group[0].start, group[-1].end) for group in groups]


@given(st.lists(st.text(max_size=3), max_size=3), st.lists(st.text(max_size=3), max_size=3))
@example(["ab", "c"], ["a", "bc"])
def test_keys_are_equal_only_for_equal_content(first, second):
    assert (digest(*first) == digest(*second)) == (first == second)
