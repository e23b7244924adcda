"""Recordings with no timed transcript. Whisper's smallest size keeps these quick."""

import shutil

import numpy as np
import pytest
from conftest import SAMPLE, write
from media import CUES, sound, tone, write_media

from erc_pipeline import Pipeline
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.speech.sentences import plain_words

TRUE_WORDS = set(plain_words(" ".join(cue.text for cue in CUES)))
QUICK = {"whisper": "tiny", "modalities": "audio"}


@pytest.fixture
def raw(tmp_path):
    return write_media(tmp_path / "raw.flac", sound())


def true_speaker(utterance):
    middle = (utterance.start + utterance.end) / 2
    return next(cue.speaker for cue in CUES if cue.start <= middle <= cue.end)


def pairs(utterances):
    return {(true_speaker(one), one.speaker) for one in utterances}


def test_words_times_and_speakers_come_from_the_sound(pipeline, raw):
    result = pipeline.label(raw, whisper="tiny")
    assert len(TRUE_WORDS - set(plain_words(" ".join(one.text for one in result.utterances)))) <= 3
    assert pairs(result.utterances) == {("Speaker A", "Speaker 1"), ("Speaker B", "Speaker 2")}
    assert (result.utterances[-1].start, result.utterances[-1].end) == pytest.approx(CUES[-1][:2], abs=0.4)
    assert {one.speaker for one in pipeline.label(raw, whisper="tiny", speakers=1).utterances} == {"Speaker 1"}


def test_a_gpu_that_the_recogniser_cannot_use_is_passed_over(pipeline, raw, tmp_path, monkeypatch):
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    with Pipeline(cache=tmp_path / "cache", quiet=True) as automatic:
        found, expected = (one.label(raw, whisper="tiny", modalities="text") for one in (automatic, pipeline))
    assert len(found.utterances) == len(expected.utterances) > 0
    assert [one.text for one in found.utterances] == [one.text for one in expected.utterances]


def test_silence_noise_and_music_give_no_utterances(pipeline, tmp_path):
    noise = 0.1 * np.random.default_rng(0).standard_normal(4 * RATE)
    music = np.concatenate([tone(0.4, pitch) + tone(0.4, 1.5 * pitch) for pitch in (220, 262, 330, 294) * 3])
    result = pipeline.label(write_media(tmp_path / "a.wav", np.r_[np.zeros(3 * RATE), noise, music]), whisper="tiny")
    assert (result.utterances, result.failures) == ([], [])
    assert "no speech" in result.notes[0]


@pytest.mark.parametrize("quiet", ["Speaker A", "Speaker B"])
def test_a_much_quieter_person_is_transcribed(pipeline, tmp_path, quiet):
    speech = sound()
    for cue in (cue for cue in CUES if cue.speaker == quiet):
        speech[round(cue.start * RATE) : round(cue.end * RATE)] /= 8
    speech += 3e-4 * np.random.default_rng(0).standard_normal(len(speech))
    found = pipeline.label(write_media(tmp_path / "a.wav", speech), **QUICK).utterances
    assert len(TRUE_WORDS - set(plain_words(" ".join(one.text for one in found)))) <= 3
    assert pairs(found) == {("Speaker A", "Speaker 1"), ("Speaker B", "Speaker 2")}


def test_speech_that_takes_more_tokens_than_are_generated_is_all_kept(fresh, raw, monkeypatch):
    """Greek and Hindi reach the true limit in 30 s, but only the larger Whispers can write them."""
    monkeypatch.setattr("erc_pipeline.extractors.speech.recognition.MOST_TOKENS", 45)
    found = fresh.label(raw, **QUICK).utterances
    assert len(TRUE_WORDS - set(plain_words(" ".join(one.text for one in found)))) <= 3
    assert (found[-1].start, found[-1].end) == pytest.approx(CUES[-1][:2], abs=0.4)


def test_turns_from_another_tool_name_the_speakers(pipeline, raw):
    lines = [f"SPEAKER raw 1 {c.start} {c.end - c.start} <NA> <NA> {c.speaker[-1]} <NA> <NA>" for c in CUES]
    result = pipeline.label(raw, whisper="tiny", rttm=write(raw.with_name("turns.rttm"), "\n".join(lines)))
    assert pairs(result.utterances) == {("Speaker A", "A"), ("Speaker B", "B")}


def test_lines_with_no_times_are_aligned(pipeline, raw):
    write(raw.with_suffix(".txt"), "\n".join(f"{cue.speaker}: {cue.text}" for cue in CUES))
    found = pipeline.label(raw, whisper="tiny", modalities="text").utterances
    assert [(one.speaker, one.text) for one in found] == [cue[2:4] for cue in CUES]
    np.testing.assert_allclose([(one.start, one.end) for one in found], [cue[:2] for cue in CUES], atol=0.5)


def test_stamped_turns_end_with_their_speech_and_need_no_recognition(pipeline, tmp_path):
    recording = write_media(tmp_path / "a.wav", np.r_[sound(0), np.zeros(6 * RATE), sound(4), np.zeros(RATE)])
    write(tmp_path / "a.txt", f"Title\n\nAna  0:00\n{CUES[0].text}\n\nBen  0:08\nI must go.")
    result = pipeline.label(recording, modalities="audio")
    np.testing.assert_allclose([(one.start, one.end) for one in result.utterances], [(0, 2.5), (8, 11.5)], atol=0.4)
    assert (result.stages["words"].computed, result.stages["words"].cached) == (0, 0)
    [shown] = pipeline.check(recording).transcripts
    assert (shown["layout"], shown["speakers"], shown["left_out"]) == ("name time / words", ["Ana", "Ben"], ["Title"])


def test_a_long_turns_sentences_are_aligned(pipeline, raw, monkeypatch):
    monkeypatch.setattr("erc_pipeline.inputs.transcripts.timing.LONG_TURN_WORDS", 20)
    write(raw.with_suffix(".txt"), f"Ana  0:00\n{' '.join(cue.text for cue in CUES[:5])}\nBen  0:16\n{CUES[5].text}")
    starts = {one.text: one.start for one in pipeline.label(raw, whisper="tiny", modalities="audio").utterances}
    assert [starts[text] for text in (CUES[0].text, CUES[5].text)] == [0, 16]
    found = [starts[text] for text in ("What?", "I got in!", "That's wonderful!", CUES[4].text)]
    assert found == pytest.approx([cue.start for cue in CUES[1:5]], abs=0.4)


def test_times_of_day_are_replaced_by_the_recordings(pipeline, raw):
    write(raw.with_suffix(".txt"), "\n".join(f"[{c.speaker}] 14:03:{c.start + 7:02.0f}\n{c.text}" for c in CUES))
    found = pipeline.label(raw, whisper="tiny", modalities="audio").utterances
    assert [one.start for one in found] == pytest.approx([cue.start for cue in CUES], abs=0.5)


def test_plain_text_beside_a_recording_is_used_only_if_it_was_said(pipeline, raw):
    write(raw.with_suffix(".txt"), "\n".join(cue.text for cue in CUES))
    found = pipeline.label(raw, whisper="tiny", modalities="audio").utterances
    assert [one.text for one in found] == [cue.text for cue in CUES]
    write(raw.with_suffix(".txt"), "Bring spare batteries.\nConsent form signed.")
    result = pipeline.label(raw, whisper="tiny", modalities="audio")
    assert "letter" in result.utterances[0].text
    assert "raw.txt: not used" in result.notes[0]


def test_a_row_with_no_text_is_transcribed_by_the_default_recogniser(pipeline, tmp_path):
    [one] = pipeline.label(write(tmp_path / "m.csv", f"file,start,end\n{SAMPLE},0,{CUES[0].end}")).utterances
    assert plain_words(one.text) == plain_words(CUES[0].text)


def test_other_languages_are_transcribed_and_read_by_the_multilingual_model(pipeline, data):
    result = pipeline.label(data / "javanese-video/01-01-03_01.mp4", whisper="tiny")
    assert result.utterances
    for one in result.utterances:
        assert one.text
        assert "text" in one.modalities and one.model.startswith("multilingual@")
        assert one.emotion


def test_a_few_words_are_heard_in_the_language_of_the_rest(pipeline, data, tmp_path):
    """By themselves, the first words of this English meeting pass for German."""
    result = pipeline.label(shutil.copy(data / "ami/trn05.flac", tmp_path), modalities="text")
    assert result.stages["strays"].computed
    assert "ich" not in plain_words(result.utterances[0].text)
