"""Which transcript goes with which recording. No recording is opened here, so empty files stand for them."""

import pytest
from conftest import write

from erc_pipeline.inputs.reading import read_inputs

TALK = "Ana  0:02\nHello.\n\nBen  0:05\nHi."


def folder_of(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    return read_inputs([folder])


def srt(*starts, seconds=3, name=""):
    return "\n".join(f"00:00:{start:02} --> 00:00:{start + seconds:02}\n{name}At {start}.\n" for start in starts)


@pytest.mark.parametrize(
    ("recording", "name", "text"),
    [
        ("talk.MP4", "Talk.TXT", TALK),
        ("talk.mp3", "talk_otter_ai.txt", TALK),
        ("Talk - Recording.mp4", "Talk - Transcript.txt", TALK),
        ("Talk-20260504_100000-Meeting Recording.mp4", "Talk.txt", TALK),
        ("talk.wav", "talk.tsv", "start\tend\ttext\n2000\t4000\tHello.\n5000\t6000\tHi."),
    ],
)
def test_a_namesake_is_the_recordings_transcript(tmp_path, recording, name, text):
    corpus = folder_of(tmp_path, {recording: "", name: text})
    assert [(row.start, row.text, row.file.name) for row in corpus.utterances()] == [
        (2, "Hello.", recording),
        (5, "Hi.", recording),
    ]
    assert corpus.notes == []


@pytest.mark.parametrize("name", ["a.docx", "a.srt", "a.json", "a.doc"])
def test_a_namesake_that_cannot_be_read_fails_its_recording(tmp_path, name):
    corpus = folder_of(tmp_path, {"a.mp4": "", name: "nonsense", "b.mp4": "", "b.txt": TALK})
    [failure] = corpus.failures
    assert failure.file.endswith("a.mp4")
    assert name in failure.reason
    assert "transcribed instead" in failure.reason
    assert [dialogue.id for dialogue in corpus.dialogues] == ["b"]


def test_each_file_that_is_passed_over_is_named_with_the_cause(tmp_path):
    causes = {
        "a.srt": "no words",
        "a.json": "no list",
        "a.pdf": "save it as",
        "b.txt": "b.vtt",
        "c.txt": "not used",
        "d.dss": "not a kind",
    }
    files = dict.fromkeys(causes, TALK) | {"a.srt": "", "a.json": '{"title": "x"}', "b.vtt": srt(1), "~$a.docx": "lock"}
    corpus = folder_of(tmp_path, files | {"a.mp4": "", "b.mp4": ""})
    notes = dict(note.removeprefix(f"{tmp_path}/").split(": ", 1) for note in corpus.notes)
    assert notes.keys() == causes.keys()
    assert all(cause in notes[name] for name, cause in causes.items())
    assert not corpus.failures


def test_notes_in_a_folder_of_transcripts_are_no_dialogue(tmp_path):
    corpus = folder_of(tmp_path, {"a.txt": TALK, "README.txt": "These are the interviews.\nKeep them safe."})
    assert [dialogue.id for dialogue in corpus.dialogues] == ["a"]
    assert "README.txt: has no names or times" in corpus.notes[0]


@pytest.mark.parametrize("recordings", [(), ("x.wav",), ("x_doctor.wav", "x_patient.wav")])
def test_a_transcript_for_each_speaker_is_one_dialogue(tmp_path, recordings):
    corpus = folder_of(
        tmp_path, {"x_doctor.srt": srt(0, 8), "x_patient.srt": srt(4, 10)} | dict.fromkeys(recordings, "")
    )
    [dialogue] = corpus.dialogues
    assert [(row.start, row.speaker) for row in dialogue.utterances] == [
        (0, "doctor"),
        (4, "patient"),
        (8, "doctor"),
        (10, "patient"),
    ]
    assert {row.file.name for row in dialogue.utterances if row.file} == set(recordings)
    assert (dialogue.id, corpus.notes) == ("x", [])


@pytest.mark.parametrize(
    "files",
    [
        {"diary_ana.srt": srt(0, 4, 8, name="ANA: "), "diary_ben.srt": srt(1, 5, 9, name="BEN: ")},
        {"talk_1.srt": srt(0, 8), "talk_2.srt": srt(4, 12)},
        {"talk_ana.txt": TALK, "talk_ben.txt": TALK.replace("0:0", "1:0")},
    ],
)
def test_separate_conversations_with_like_names_stay_apart(tmp_path, files):
    assert len(folder_of(tmp_path, files).dialogues) == 2


def test_a_real_consultation_is_one_dialogue(data):
    [dialogue] = read_inputs(sorted(data.glob("transcripts/day1_*"))).dialogues
    assert [row.speaker for row in dialogue.utterances[:2]] == ["Doctor", "Patient"]
