"""The main job, with the real extractors and the shipped model."""

import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from conftest import SAMPLE, assert_same_labels, cli, computed, write
from media import CUES, clip, sound, write_media

from erc_pipeline import ErcError
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.speech.sentences import plain_words
from erc_pipeline.inputs.reading import read_inputs


def test_the_sample_is_labelled_from_words_voice_and_face(labelled_sample):
    utterances = labelled_sample.utterances
    assert [(u.start, u.end, u.speaker, u.text) for u in utterances] == [cue[:4] for cue in CUES]
    assert [u.emotion for u in utterances] == ["neutral", "surprise", "joy", "joy", "sadness", "neutral"]
    for one in utterances:
        assert one.modalities == list(one.alone) == ["text", "audio", "visual"]
        assert sum(one.probabilities.values()) == pytest.approx(1, abs=1e-4)
    for name in ("text", "audio", "visual"):
        assert len({tuple(one.alone[name].values()) for one in utterances}) == len(utterances)


def test_json_follows_the_interface_and_a_repeated_run_loads_no_network(labelled_sample):
    arguments = [sys.executable, "-X", "importtime", "-m", "erc_pipeline", "label", SAMPLE, "--format", "json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert not {"torch", "transformers", "av"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    found = json.loads(done.stdout)
    assert (found["model"], found["failures"], found["dialogues"][0]["id"]) == ("default", [], "dialogue")
    assert found["labels"] == ["neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger"]
    first = found["dialogues"][0]["utterances"][0]
    assert (first["id"], first["file"], first["missing"]) == ("0", str(SAMPLE), {})
    assert first["probabilities"] == labelled_sample.utterances[0].probabilities


def test_only_what_depends_on_a_change_is_computed_again(fresh, tmp_path):
    for line in (0, 1):
        clip(tmp_path / f"clips/{line}.mp4", line)
    manifest = write(tmp_path / "clips/m.csv", "file,text\n0.mp4,Hello.\n1.mp4,What?")
    assert computed(fresh.extract(manifest, preset="light")) == {"text": 2, "audio": 2, "visual": 2}
    manifest = shutil.move(tmp_path / "clips", tmp_path / "moved") / "m.csv"
    assert computed(fresh.extract(manifest, preset="light")) == {"text": 0, "audio": 0, "visual": 0}
    write(manifest, "file,text\n0.mp4,Goodbye.\n1.mp4,What?")
    assert computed(fresh.extract(manifest, preset="light")) == {"text": 1, "audio": 0, "visual": 0}
    clip(manifest.with_name("1.mp4"), 3)
    assert computed(fresh.extract(manifest, preset="light")) == {"text": 0, "audio": 1, "visual": 1}
    preset = write(tmp_path / "mine.toml", 'based_on = "light"\n[visual]\nframes_per_second = 2')
    assert computed(fresh.extract(manifest, preset=preset)) == {"text": 0, "audio": 0, "visual": 2}


def test_renaming_speakers_changes_nothing_and_an_edit_changes_only_text(pipeline, labelled_sample, sample):
    transcript = sample.with_suffix(".srt")
    write(transcript, transcript.read_text().replace("Speaker A", "Zed"))
    renamed = pipeline.label(sample)
    assert not any(computed(renamed).values())
    assert [u.probabilities for u in renamed.utterances] == [u.probabilities for u in labelled_sample.utterances]
    write(transcript, transcript.read_text().replace("two hours", "ten minutes"))
    assert computed(pipeline.label(sample)) == {"text": 6, "audio": 0, "visual": 0}


def test_a_bad_file_is_named_and_the_rest_finish(labelled_sample, sample, tmp_path):
    write(tmp_path / "broken.mp4", b"not a video" * 100)
    write(tmp_path / "empty.MOV", b"")
    write(tmp_path / "._dialogue.mp4", b"stub")
    done = cli("label", tmp_path, "--format", "json")
    found = json.loads(done.stdout)
    assert done.returncode == 3
    assert [len(dialogue["utterances"]) for dialogue in found["dialogues"]] == [6]
    assert len(found["failures"]) == 2
    assert "broken.mp4: damaged" in done.stderr
    assert "empty.MOV: the file is empty" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["label", "nowhere.mp4"], "nowhere.mp4: no such file"),
        (["label", SAMPLE, "--modalities", "smell"], "--modalities takes"),
        (["label", SAMPLE, "--model", "nothing"], "no model nothing"),
        (["label", SAMPLE, "--preset", "light"], "text.extractor is 'transformer', not 'dialogue'"),
        (["extract", SAMPLE, "--preset", "nothing"], "no preset nothing"),
        (["evaluate", SAMPLE], "no row has an `emotion`"),
    ],
)
def test_when_nothing_can_be_done_the_status_is_2(arguments, message):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_quieter_speech_gets_the_same_labels(pipeline, tmp_path):
    files = [write_media(tmp_path / f"{gain}.wav", sound() * gain) for gain in (1, 0.1)]
    loud, quiet = (pipeline.label(file, transcript=SAMPLE.with_suffix(".srt")) for file in files)
    assert_same_labels(quiet, loud, tolerance=0.05)
    assert quiet.utterances[0].missing == {"visual": "no video track"}


def test_cues_beyond_the_media_are_kept_and_the_pairing_is_doubted(pipeline, tmp_path):
    result = pipeline.label(clip(tmp_path / "short.mp4", 0), transcript=SAMPLE.with_suffix(".srt"))
    assert [one.modalities for one in result.utterances[2:]] == [["text"]] * 4
    assert "may belong to another file" in result.notes[0]


def test_an_utterance_with_nothing_usable_has_no_emotion(pipeline, tmp_path):
    write_media(tmp_path / "silence.wav", np.zeros(RATE))
    [one] = pipeline.label(write(tmp_path / "m.csv", "file\nsilence.wav")).utterances
    assert (one.emotion, one.probabilities) == (None, {})
    assert one.missing == {"text": "no words", "audio": "silent", "visual": "no video track"}


def test_a_long_dialogue_is_labelled_in_windows(fresh, tmp_path):
    lines = [f"{'AB'[index % 2]}: Line {index}." for index in range(60)]
    fresh.label(write(tmp_path / "a.txt", "\n".join(lines)))
    result = fresh.label(write(tmp_path / "a.txt", "\n".join([*lines[:-1], "B: I hate you!"])))
    assert [one.emotion for one in result.utterances] == ["neutral"] * 59 + ["anger"]
    assert 0 < result.stages["text"].computed < 24


def test_a_subtitle_track_inside_the_video_is_its_transcript(pipeline, labelled_sample, tmp_path):
    file = tmp_path / "inside.mkv"
    with av.open(SAMPLE) as video, av.open(SAMPLE.with_suffix(".srt")) as words, av.open(file, "w") as output:
        copies = {stream: output.add_stream_from_template(stream) for stream in (*video.streams, *words.streams)}
        for packet in (packet for source in (words, video) for packet in source.demux() if packet.size):
            packet.stream = copies[packet.stream]
            output.mux(packet)
    found = pipeline.label(file, modalities="text").utterances
    assert [(one.speaker, plain_words(one.text)) for one in found] == [(c.speaker, plain_words(c.text)) for c in CUES]
    assert found[1].start == pytest.approx(CUES[1].start, abs=0.1)


def test_zooms_files_are_one_dialogue_and_check_shows_the_pairing(pipeline, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "GMT1_Recording_1920x1080.mp4")
    write_media(tmp_path / "GMT1_Recording.m4a", sound(0))
    write(tmp_path / "GMT1_Recording.transcript.vtt", "WEBVTT\n\n1\n00:00:00.500 --> 00:00:03.000\nAna Li (she): Hi.")
    shutil.copy(SAMPLE.with_suffix(".srt"), tmp_path / "stray.srt")
    result = pipeline.check(tmp_path)
    [recording] = result.recordings
    assert (recording["file"][-4:], recording["transcript"][-15:]) == (".mp4", ".transcript.vtt")
    assert any("stray.srt: not used" in note for note in result.notes)


def test_the_same_name_in_two_folders_is_two_dialogues_and_a_glob_is_one(sample, tmp_path):
    other = write(tmp_path / "other/dialogue.mp4", b"x")
    assert [one.id for one in read_inputs([sample, other]).dialogues] == ["dialogue", "dialogue-2"]
    assert len(read_inputs([sample.with_suffix(".srt"), sample]).dialogues) == 1


def test_the_api_is_safe_in_a_script_with_no_main_guard(tmp_path):
    lines = [
        "from erc_pipeline import Pipeline",
        "print('started')",
        f"print(Pipeline(cache='c').check({str(SAMPLE)!r}).splits)",
    ]
    script = write(tmp_path / "script.py", "\n".join(lines))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stdout.count("started"), done.stderr.count("Warning")) == (0, 1, 0)
    assert "'utterances': 6" in done.stdout


def test_an_unknown_device_is_refused():
    from erc_pipeline import Pipeline

    with pytest.raises(ErcError, match="Unknown device"):
        Pipeline(device="tpu")
