"""Telling voices apart, on the sample's two speakers."""

import numpy as np
import onnx
import pytest
from media import CUES, sound, write_media

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Word
from erc_pipeline.dag.runner import Run
from erc_pipeline.extractors.base import RATE
from erc_pipeline.stages.speakers import SpeakersStage, VoicesStage, name_speakers


def speakers_found(pipeline, file, cues):
    dialogue = Dialogue("talk", recording=Recording(file), find_speakers=True)
    dialogue.take_cues(cues, file)
    corpus = Corpus([dialogue])
    run = Run(pipeline._engine, lambda *_: None, corpus.fail)
    name_speakers(corpus, run(SpeakersStage(None), (corpus, run(VoicesStage(), dialogue.utterances))), None)
    return dialogue.utterances


def nameless(cues, later=0):
    return [Cue(cue.start + later, cue.end + later, None, cue.text) for cue in cues]


def evenly_timed(cue):
    words = cue.text.split()
    edges = np.linspace(cue.start, cue.end, len(words) + 1)
    return [Word(start, end, f" {word}") for start, end, word in zip(edges, edges[1:], words, strict=False)]


def test_a_recognised_sentence_is_cut_where_the_voice_changes_and_a_subtitle_is_not(pipeline, tmp_path):
    file, (*before, first, second) = write_media(tmp_path / "talk.flac", sound()), CUES
    run_on = Cue(first.start, second.end, None, f"{first.text} {second.text}")
    assert len(speakers_found(pipeline, file, [*nameless(before), run_on])) == len(CUES) - 1

    recognised = run_on._replace(words=[*evenly_timed(first), *evenly_timed(second)])
    found = speakers_found(pipeline, file, [*nameless(before), recognised])
    assert [(one.id, one.speaker, one.text) for one in found] == [
        (str(index), f"Speaker {1 + index % 2}", cue.text) for index, cue in enumerate(CUES)
    ]
    assert first.end <= found[-2].audio.end == found[-1].video.start <= second.start


def test_speakers_stay_the_same_through_a_long_recording_whose_level_changes(pipeline, tmp_path):
    gains = np.geomspace(1, 0.02, 10)
    file = write_media(tmp_path / "long.flac", np.concatenate([gain * sound() for gain in gains]))
    cues = [cue for turn in range(len(gains)) for cue in nameless(CUES, turn * len(sound()) / RATE)]
    assert [one.speaker for one in speakers_found(pipeline, file, cues)] == ["Speaker 1", "Speaker 2"] * 30


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_subtitle_that_stays_up_through_silence_keeps_its_speaker(pipeline, tmp_path):
    file, cues = write_media(tmp_path / "talk.flac", np.r_[sound(), np.zeros(5 * RATE)]), nameless(CUES)
    found = speakers_found(pipeline, file, [*cues[:-1], cues[-1]._replace(end=cues[-1].end + 5)])
    assert [one.speaker for one in found] == ["Speaker 1", "Speaker 2"] * 3


def test_one_speaker_is_not_split(pipeline, tmp_path):
    found = speakers_found(pipeline, write_media(tmp_path / "talk.flac", sound()), nameless(CUES[1::2]))
    assert {one.speaker for one in found} == {"Speaker 1"}


def onnx_speaker_model(file, input_name, bands=80):
    """With the published models' inputs and outputs. Its embedding is how the bands vary together."""
    onnx.save(
        onnx.parser.parse_model(f"""
            <ir_version: 8, opset_import: ["" : 17]>
            speakers (float[batch, frames, {bands}] {input_name}) => (float[batch, size] embedding) {{
                products = Einsum <equation = "btf,btg->bfg"> ({input_name}, {input_name})
                embedding = Flatten(products)
            }}"""),
        file,
    )
    return file


@pytest.mark.parametrize("input_name", ["feats", "feature"])
def test_a_published_speaker_model_takes_the_place_of_ours(pipeline, tmp_path, input_name):
    model = onnx_speaker_model(tmp_path / "model.onnx", input_name)
    time = np.arange(2 * RATE) / RATE
    hiss = 1e-3 * np.random.default_rng(0).standard_normal(len(time))
    rows = [
        {"dialogue": "a", "text": "Yes.", "audio": (np.sin(pitch * time) * (time * beat % 1 < 0.5) + hiss, RATE)}
        for pitch, beat in ((3000, 2), (30_000, 3), (30_000, 4), (3000, 5))
    ]
    result = pipeline.label(rows, speakers=2, speaker_model=model, modalities="audio")
    assert [row.speaker for row in result.utterances] == ["Speaker 1", "Speaker 2", "Speaker 2", "Speaker 1"]
    assert result.stages["voices"].computed == 4
    with pytest.raises(ErcError, match=r"other.onnx: not an ONNX speaker model"):
        pipeline.label(rows, speakers=2, speaker_model=onnx_speaker_model(tmp_path / "other.onnx", input_name, 40))
