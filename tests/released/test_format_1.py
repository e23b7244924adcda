"""What release 0.1.0 stored still opens. `make.py` made these examples with that release."""

import json
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from conftest import SAMPLE, computed

from erc_pipeline import Pipeline
from erc_pipeline.dag.cache import Entry


@pytest.fixture
def stored(fresh, tmp_path):
    """The release's cache is the cache of `fresh`."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def assert_stored_labels(pipeline, stored, name):
    expected = json.loads((stored / "labels.json").read_text())[name]
    for utterance, probabilities in zip(pipeline.label(SAMPLE, model=stored / name).utterances, expected, strict=True):
        assert utterance.probabilities == pytest.approx(probabilities, abs=2e-3)


@pytest.mark.parametrize("name", ["light", "adapted"])
def test_a_checkpoint_gives_its_labels(pipeline, stored, name):
    assert_stored_labels(pipeline, stored, name)


def test_the_releases_default_model_and_a_fine_tune_of_it_give_their_labels(stored):
    """That model is too large to keep a second time, so it is read from the repository's history."""
    archive = ["git", "archive", "21b56e9:pipeline/models", "--output", stored / "default.zip"]
    if not shutil.which("git") or subprocess.run(archive, cwd=SAMPLE.parents[1], capture_output=True).returncode:
        pytest.skip("needs a clone that has the release's commit")
    shutil.unpack_archive(stored / "default.zip", stored)
    shutil.copy(stored / "default/adapter.safetensors", stored / "from-default")
    with Pipeline(cache=stored / "cache", quiet=True, device="cpu", jobs=1) as pipeline:
        pipeline._engine.runtime.on_cpu = False  # converting its three adapters would take a minute
        for name in ("default", "from-default"):
            assert_stored_labels(pipeline, stored, name)


@pytest.mark.skipif(not find_spec("yuface"), reason="the stored faces were found by yuface")
@pytest.mark.parametrize(("preset", "new_faces"), [("default", 6), ("light", 0)])
def test_the_cache_is_used_but_for_new_encoders_and_text_vectors_which_may_be_wrong(fresh, stored, preset, new_faces):
    assert computed(fresh.extract(SAMPLE, preset=preset)) == {"text": 6, "audio": 0, "visual": new_faces}


def test_a_span_that_the_release_found_silent_is_measured_once_more(fresh, tmp_path):
    rows = [{"text": "Hello.", "audio": (np.zeros(16_000), 16_000)}]
    runs = [fresh.extract(rows, preset="light")]
    for stage, path, _ in list(fresh.cache.files()):
        if stage == "audio":
            fresh.cache.put(stage, Path(path).stem, Entry("silent"))
    runs += [fresh.extract(rows, preset="light") for _ in range(2)]
    assert [run.stages["audio"].computed for run in runs] == [1, 1, 0]


def test_cached_words_and_speakers_are_used(fresh, stored):
    stages = fresh.label(shutil.copy(SAMPLE, stored), whisper="tiny", modalities="text").stages
    for name in ("probe", "speech", "words", "voices", "speakers"):
        assert stages[name].cached > stages[name].computed == 0
