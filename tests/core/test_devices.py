"""A GPU gives the CPU's results. These skip on a machine without one."""

import numpy as np
import pytest
import torch
from conftest import SAMPLE, assert_same_labels, write
from corpora import corpus
from media import sound, write_media

from erc_pipeline import Pipeline
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.base import SpeakingFace
from erc_pipeline.extractors.visual.extractors import Expression

pytestmark = pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
TOLERANCE = 0.01  # cuDNN convolves in TensorFloat-32, which keeps three digits


@pytest.fixture
def gpu(tmp_path):
    with Pipeline(cache=tmp_path / "gpu", quiet=True) as made:
        assert made._engine.runtime.device != "cpu"
        yield made


def test_words_and_voices_get_the_same_labels(gpu, fresh):
    found, expected = (one.label(SAMPLE, modalities="text,audio") for one in (gpu, fresh))
    assert_same_labels(found, expected, TOLERANCE)


def test_a_face_gets_the_same_vector():
    crops = np.random.default_rng(0).integers(0, 256, (8, 48, 48, 3), np.uint8)
    found, expected = (
        Expression().pinned().embed(SpeakingFace(crops, 0.3, 0.9, 1), Runtime(name)) for name in ("auto", "cpu")
    )
    assert found == pytest.approx(expected, rel=TOLERANCE, abs=TOLERANCE)


def test_a_raw_recording_gets_the_same_words_and_speakers(gpu, fresh, tmp_path):
    raw = write_media(tmp_path / "raw.flac", sound())
    found, expected = (one.label(raw, whisper="tiny", modalities="text") for one in (gpu, fresh))
    assert_same_labels(found, expected, TOLERANCE)


def test_a_model_trained_there_learns_and_runs_on_the_cpu(gpu, fresh, tmp_path):
    preset = write(tmp_path / "p.toml", 'based_on = "default"\n[adapter]\nlayers = 2\nepochs = 2')
    file = corpus(tmp_path / "m.csv")
    folder = gpu.train(file, preset=preset, modalities="text", output=tmp_path / "model").folder
    assert gpu.evaluate(file, model=folder, split="test").accuracy > 0.9
    assert_same_labels(gpu.label(SAMPLE, model=folder), fresh.label(SAMPLE, model=folder), TOLERANCE)
