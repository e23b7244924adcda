import csv
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from erc_pipeline import Pipeline

SAMPLE = Path(__file__).resolve().parents[1] / "sample_media/dialogue.mp4"
HOSTILE = ["=SUM(A1)", "<script>alert(1)</script>", "<b>a</b> &amp; b --> c", "{\\an8}C:\\New", 'say "hi"', "@x, -1"]

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", max_examples=3000, deadline=None, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """No test's vectors go to the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    os.environ["ERC_PIPELINE_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def pipeline(shared_cache):
    with Pipeline(quiet=True, device="cpu") as shared:
        yield shared


@pytest.fixture
def fresh(pipeline, tmp_path):
    """A pipeline with an empty cache. It borrows the loaded networks and the workers, which only saves time."""
    made = Pipeline(cache=tmp_path / "cache", quiet=True, device="cpu")
    made._engine.runtime, made._engine.workers = pipeline._engine.runtime, pipeline._engine.workers
    return made


@pytest.fixture(scope="session")
def labelled_sample(pipeline):
    return pipeline.label(SAMPLE)


@pytest.fixture
def sample(tmp_path):
    """A copy of the sample video, with its transcript beside it."""
    shutil.copy(SAMPLE.with_suffix(".srt"), tmp_path)
    return Path(shutil.copy(SAMPLE, tmp_path))


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("ERC_PIPELINE_TEST_DATA")
    if not folder:
        pytest.skip("needs public data that cannot be shipped; set ERC_PIPELINE_TEST_DATA to its folder")
    return Path(folder)


def command(*arguments):
    return [sys.executable, "-m", "erc_pipeline", *map(str, arguments)]


def cli(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def importing(folder):
    """The environment of a command that finds packages in this folder first."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def computed(result):
    return {name: result.stages[name].computed for name in ("text", "audio", "visual")}


def assert_same_labels(result, expected, tolerance=1e-3):
    assert len(result.utterances) == len(expected.utterances) > 0
    for one, other in zip(result.utterances, expected.utterances, strict=True):
        assert (one.text, one.speaker, one.modalities) == (other.text, other.speaker, other.modalities)
        assert one.probabilities == pytest.approx(other.probabilities, abs=tolerance)


def with_rows(result, **columns):
    [dialogue] = result.dialogues
    rows = [replace(u, **{name: x[i] for name, x in columns.items()}) for i, u in enumerate(dialogue.utterances)]
    return replace(result, dialogues=[replace(dialogue, utterances=rows)])


def table(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
