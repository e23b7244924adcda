"""What an application needs: input in memory, nothing stored, progress, and live labels."""

import tempfile

import numpy as np
import pandas
import pytest
from conftest import SAMPLE, assert_same_labels, write
from media import CUES, sound, write_media
from scipy.io import wavfile
from scipy.signal import resample_poly

from erc_pipeline import ErcError, Pipeline
from erc_pipeline.dag import runner
from erc_pipeline.extractors.base import RATE
from erc_pipeline.inputs.memory import sources
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.workflows import live

LINES = [{"speaker": cue.speaker, "text": cue.text} for cue in CUES[:3]]


def spoken(line):
    return LINES[line] | {"audio": (sound(line), RATE)}


def utterances(*inputs):
    return list(read_inputs(sources(inputs)).utterances())


@pytest.fixture
def application(pipeline):
    """Makes pipelines that borrow the loaded networks and the workers."""

    def make(**options):
        made = Pipeline(quiet=True, device="cpu", **options)
        made._engine.runtime, made._engine.workers = pipeline._engine.runtime, pipeline._engine.workers
        return made

    return make


def test_rows_with_samples_get_the_labels_of_their_manifest(pipeline, tmp_path):
    rows = [spoken(line) for line in range(3)]
    for line, row in enumerate(rows):
        wavfile.write(tmp_path / f"{line}.wav", RATE, row["audio"][0])
    pandas.DataFrame(LINES).assign(dialogue="a", file=["0.wav", "1.wav", "2.wav"]).to_csv(tmp_path / "m.csv")
    expected = pipeline.label(tmp_path / "m.csv")
    assert expected.utterances[0].modalities == ["text", "audio"]
    for given in (rows, pandas.DataFrame(rows), iter(rows)):
        assert_same_labels(result := pipeline.label(given), expected)
    assert [(row.file, row.media, row.extra) for row in result.utterances] == [(None, {}, {})] * 3
    for name in ("a.csv", "a.json", "a.html"):
        result.save(tmp_path / name)
    assert [row.text for row in utterances(tmp_path / "a.csv")] == [row["text"] for row in rows]


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: ((x * 2**15).astype(np.int16), RATE),
        lambda x: ((x * 2**15).astype(int).tolist(), float(RATE)),
        lambda x: (np.stack([x, x]).astype(float), np.int64(RATE)),
        lambda x: (np.stack([x, x], 1), RATE),
        lambda x: {"array": resample_poly(x, 3, 1), "sampling_rate": 3 * RATE},
    ],
)
def test_samples_are_read_however_they_are_held(pipeline, saved):
    expected, found = (pipeline.label({"audio": x}, modalities="audio") for x in (spoken(0)["audio"], saved(sound(0))))
    assert_same_labels(found, expected, tolerance=0.05)


@pytest.mark.parametrize("most_bytes", [runner.MOST_BYTES_SENT, 0])
def test_samples_are_a_recording(fresh, labelled_sample, monkeypatch, most_bytes):
    monkeypatch.setattr(runner, "MOST_BYTES_SENT", most_bytes)
    result = fresh.label((sound(), RATE), transcript=SAMPLE.with_suffix(".srt"), modalities="audio")
    for found, expected in zip(result.utterances, labelled_sample.utterances, strict=True):
        assert (found.start, found.file) == (expected.start, None)
        assert found.probabilities == pytest.approx(expected.alone["audio"], abs=1e-3)


def test_samples_with_no_transcript_are_transcribed(pipeline):
    [found] = pipeline.label((sound(0), RATE), whisper="tiny", modalities="audio").utterances
    assert found.text.lower() == CUES[0].text.lower()


def test_times_cut_a_recording_and_leave_a_clip_whole():
    whole, clip = (np.zeros(10 * RATE), RATE), (np.zeros(RATE), RATE)
    rows = [{"audio": x, "start": start, "end": start + 1} for x, start in ((whole, 2), (whole, 9.5), (clip, 30))]
    assert [row.audio[1:3] for row in utterances(rows)] == [(2, 3), (9.5, 10.5), (None, None)]


def test_a_data_frame_keeps_every_row_and_its_text():
    texts = ["NA", None, "'=1", "text", "Total"]
    frame = pandas.DataFrame({"Text": texts, "speaker": pandas.array([1, 2, None, 1, None]), "Site": 7.0})
    assert [(row.text, row.speaker) for row in utterances(frame)] == list(zip(texts, ["1", "2", None, "1", None]))  # noqa: B905
    assert utterances(frame)[0].extra == {"Site": "7"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros(RATE), r"type ndarray.*\(samples, rate\)"),
        (None, "type NoneType"),
        ((RATE, np.zeros(RATE)), r"\(samples, rate\)"),
        ((np.zeros(RATE), 16), "samples a second"),
        ((np.zeros((80, 300)), RATE), r"shape \(80, 300\)"),
        ([{"text": "Hi."}, {"audio": np.zeros(RATE)}], r"row 1: give audio as \(samples, rate\)"),
        ({"text": ["Hi.", "Bye."]}, "row 0: its text is of type list"),
        ([{"words": "Hi."}], "no column 'text'"),
        ([{"text": "Hi.", "start": "soon"}], "row 0: 'soon' is not a time"),
        (pandas.DataFrame({"text": []}), "at least one input"),
    ],
)
def test_bad_input_in_memory_is_named(pipeline, given, message):
    with pytest.raises(ErcError, match=message):
        pipeline.label(given)


def test_without_a_cache_nothing_is_stored(application, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("ERC_PIPELINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, private = set(tmp_path.rglob("*")), application(cache=False)
    assert private.label([spoken(0)], sample, modalities="audio").utterances[0].emotion
    assert private.label([spoken(0)], modalities="audio").stages["audio"].computed == 1
    assert application().live().add(**spoken(0)).emotion
    assert set(tmp_path.rglob("*")) == before


def test_progress_counts_each_stage_up_to_its_total(application):
    calls = []
    application(cache=False, progress=lambda *call: calls.append(call)).label([spoken(0), spoken(1)])
    assert [call for call in calls if call[0] == "audio"] == [("audio", 0, 2), ("audio", 1, 2), ("audio", 2, 2)]
    assert {stage: (done, total) for stage, done, total in calls} == dict.fromkeys(("text", "audio", "labels"), (2, 2))


def test_a_live_label_is_that_of_the_conversation_so_far(pipeline):
    conversation, rows = pipeline.live(), [spoken(0), LINES[1], spoken(2)]
    for count, row in enumerate(rows, 1):
        found, expected = conversation.add(**row), pipeline.label(rows[:count]).utterances[-1]
        assert (found.id, found.speaker, found.modalities) == (expected.id, expected.speaker, expected.modalities)
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_live_work_and_memory_do_not_grow(application, monkeypatch):
    monkeypatch.setattr(live, "PAST_UTTERANCES", 2)
    monkeypatch.setattr(live, "REMEMBERED_ENTRIES", 8)
    totals = {}
    conversation = application(progress=lambda stage, _, total: totals.update({stage: total})).live()
    for number in range(6):
        said = conversation.add(speaker="AB"[number % 2], text=f"{number}!", audio=(sound(0)[number:RATE], RATE))
    assert (said.id, totals) == ("5", {"language": 3, "text": 3, "audio": 1, "labels": 3})
    assert len(conversation._cache.entries) == 8


def test_live_reads_a_file_at_once_and_goes_on_after_a_bad_one(pipeline, tmp_path):
    conversation, file = pipeline.live(whisper="tiny"), write_media(tmp_path / "chunk.wav", sound(0))
    assert conversation.add(audio=file).text.lower() == CUES[0].text.lower()
    with pytest.raises(ErcError, match=r"chunk\.wav.*damaged"):
        conversation.add(text="Hello.", audio=write(file, "not sound"))
    with pytest.raises(ErcError, match="text, its audio"):
        conversation.add(speaker="A")
    assert conversation.add(text="Total").id == "1"
