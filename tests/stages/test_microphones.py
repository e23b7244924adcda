"""Recordings in which each person has a channel, a track or a file of their own."""

import numpy as np
import pytest
from conftest import write
from media import CUES, pictures, sound, tone, write_media
from scipy.io import wavfile
from scipy.signal import fftconvolve

from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.probing import spoken_tracks
from erc_pipeline.extractors.speech.microphones import separate, turns_and_bleed
from erc_pipeline.extractors.speech.sentences import plain_words
from erc_pipeline.inputs.reading import read_inputs

QUICK = {"whisper": "tiny", "modalities": "audio"}
SECONDS = 13


def side(starts):
    """Some of the sample's lines, each at a given time, over a little noise."""
    samples = 1e-4 * np.random.default_rng(list(starts)).standard_normal(SECONDS * RATE)
    for line, start in starts.items():
        said = sound(line)
        samples[round(start * RATE) :][: len(said)] += said
    return samples


def in_a_room(samples):
    response = np.random.default_rng(0).standard_normal(4000) * np.exp(-np.arange(4000) / 800)
    return fftconvolve(samples, response / np.linalg.norm(response))[: len(samples)]


@pytest.fixture(scope="module")
def sides():
    return side({0: 0.3, 2: 6.5}), side({1: 3.3, 5: 10})


def words_by_speaker(utterances):
    return {
        x.speaker: set(plain_words(" ".join(y.text for y in utterances if y.speaker == x.speaker))) for x in utterances
    }


def assert_said(utterances, lines):
    found = words_by_speaker(utterances)
    assert found.keys() == lines.keys()
    for speaker, own in lines.items():
        assert len(found[speaker] ^ set(plain_words(" ".join(CUES[line].text for line in own)))) <= 3, found


@pytest.mark.parametrize(
    "channels",
    [
        pytest.param(lambda a, b: [a, b], id="clean"),
        pytest.param(lambda a, b: [a, b / 8], id="one quiet"),
        pytest.param(lambda a, b: [a + in_a_room(b) / 6, (b + in_a_room(a) / 6) / 8], id="bleed and unequal gains"),
        pytest.param(lambda a, b: [a, b + np.roll(a, RATE // 4) / 8], id="echo"),
    ],
)
def test_channels_become_speakers(pipeline, tmp_path, sides, channels):
    found = pipeline.label(write_media(tmp_path / "call.wav", channels(*sides)), **QUICK).utterances
    assert_said(found, {"Speaker 1": (0, 2), "Speaker 2": (1, 5)})
    assert all(one.speaker == f"Speaker {one.audio_channel + 1}" for one in found)


@pytest.mark.parametrize(("gain", "bleed"), [(1, 0), (0.4, 0.05), (4, 0)])
def test_somebody_who_only_talks_over_the_other_is_kept(pipeline, tmp_path, gain, bleed):
    a, b = side({0: 0.3, 2: 3, 4: 6}) / 4, side({5: 6.3}) * gain / 4
    found = pipeline.label(write_media(tmp_path / "call.wav", [a + bleed * b, b + bleed * a]), **QUICK).utterances
    assert_said(found, {"Speaker 1": (0, 2, 4), "Speaker 2": (5,)})


def test_each_channel_of_a_multitrack_recorder_is_a_speaker(pipeline, tmp_path):
    own = np.array([side({line: 0.3 + 3.1 * line}) for line in range(4)])
    channels = np.r_[own + 0.05 * own.sum(0), np.zeros((1, SECONDS * RATE)), own.sum(0, keepdims=True)]
    wavfile.write(file := tmp_path / "a.wav", RATE, channels.T.astype(np.float32))
    result = pipeline.label(file, **QUICK)
    result.save(tmp_path / "a.csv")
    assert_said(result.utterances, {f"Speaker {line + 1}": (line,) for line in range(4)})
    assert pipeline.label(tmp_path / "a.csv", **QUICK).utterances[-1].audio_channel == 3


def test_tracks_become_speakers_unless_one_is_chosen(pipeline, tmp_path, sides):
    file = write_media(tmp_path / "a.mkv", [sides[0]] * 2, [sides[1]] * 2)
    found = pipeline.label(file, **QUICK).utterances
    assert_said(found, {"Speaker 1": (0, 2), "Speaker 2": (1, 5)})
    assert all(one.speaker == f"Speaker {one.audio_track}" and one.modalities == ["audio"] for one in found)
    assert_said(pipeline.label(file, audio_track=2, **QUICK).utterances, {"Speaker 1": (1, 5)})

    write(tmp_path / "a.txt", "\n".join(f"{CUES[line].speaker}: {CUES[line].text}" for line in (0, 1, 2, 5)))
    found = pipeline.label(file, **QUICK).utterances
    assert [(one.speaker, one.audio_track) for one in found] == [("Speaker A", 1), ("Speaker B", 2)] * 2


def test_what_is_no_microphone_of_one_person_is_no_speaker(tmp_path, sides):
    def found(*tracks):
        return [x.source.track for x in separate(spoken_tracks(write_media(tmp_path / "a.mkv", *tracks), None))]

    a, b = sides
    assert found(a + b, (a + b) / 3) == []
    assert found(a + b, side({3: 0.4, 4: 3.2, 1: 6.6, 2: 10})) == []  # a dub
    assert found(a + b, a) == []
    assert found([a + b, tone(SECONDS)]) == []
    assert found([a + b, in_a_room(a + b)]) == []
    assert found([a + b / 2, b + a / 2]) == []
    assert found(a + b, a, b) == [1, 2]


def test_a_call_is_found_after_a_long_opening_in_mono(tmp_path, sides):
    file = write_media(tmp_path / "a.wav", [np.r_[tone(66), own] for own in sides])
    [(first, _), (second, _)] = turns_and_bleed(separate(spoken_tracks(file, None)))
    assert (first[0][0], second[0][0]) == pytest.approx((66.3, 69.3), abs=0.3)


def test_zooms_local_folder_is_one_dialogue_with_named_speakers(pipeline, tmp_path, sides):
    folder = tmp_path / "2026-05-04 10.00.00 Interview"
    video = write_media(folder / "video1234567890.mp4", sum(sides), frames=pictures(0))
    write_media(folder / "audio1234567890.m4a", sum(sides))
    write_media(folder / "Audio Record/audioAnaMcReed11234567890.m4a", sides[0])
    write_media(folder / "Audio Record/audioP0721234567890.m4a", sides[1])
    for given in (tmp_path, video):
        [dialogue] = pipeline.label(given, **QUICK).dialogues
        assert_said(dialogue.utterances, {"Ana McReed": (0, 2), "P07": (1, 5)})
        assert {one.file for one in dialogue.utterances} == {video}


def test_zooms_older_names_and_several_recordings_in_a_folder(tmp_path):
    older = ("zoom_0.mp4", "audio_only.m4a", "Audio Record/audio_only_16778240_Ana Reed.m4a")
    newer = ("video1000001.mp4", "audio1000001.m4a", "audio2000001.m4a", "Audio Record/audioBen12000001.m4a")
    for name in (*(f"a/{name}" for name in older), *(f"b/{name}" for name in newer)):
        write(tmp_path / name, "-")
    found = {x.id: list(x.recording.participants.values()) for x in read_inputs([tmp_path]).dialogues}
    assert found == {"a/zoom_0": ["Ana Reed"], "b/audio2000001": ["Ben"], "b/video1000001": []}
