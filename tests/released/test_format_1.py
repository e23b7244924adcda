"""What release 0.1.0 stored still opens. `make.py` made these examples with that release."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import SAMPLE, computed

from erc_pipeline.model.checkpoint import MODELS


@pytest.fixture
def stored(fresh, tmp_path):
    """The release's cache is the cache of `fresh`."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    shutil.copy(MODELS / "default/adapter.safetensors", tmp_path / "from-default")
    return tmp_path


@pytest.mark.parametrize("name", ["default", "light", "adapted", "from-default"])
def test_a_checkpoint_gives_its_labels(pipeline, stored, name):
    result = pipeline.label(SAMPLE, model=name if name == "default" else stored / name)
    expected = json.loads((stored / "labels.json").read_text())[name]
    for utterance, probabilities in zip(result.utterances, expected, strict=True):
        assert utterance.probabilities == pytest.approx(probabilities, abs=2e-3)


@pytest.mark.skipif(not find_spec("yuface"), reason="the stored faces were found by yuface")
@pytest.mark.parametrize("preset", ["default", "light"])
def test_the_cache_is_used_but_for_text_vectors_which_may_be_wrong(fresh, stored, preset):
    assert computed(fresh.extract(SAMPLE, preset=preset)) == {"text": 6, "audio": 0, "visual": 0}


def test_cached_words_and_speakers_are_used(fresh, stored):
    stages = fresh.label(shutil.copy(SAMPLE, stored), whisper="tiny", modalities="text").stages
    for name in ("probe", "speech", "words", "voices", "speakers"):
        assert stages[name].cached > stages[name].computed == 0
