"""Pretrained models that are partly on disk, and machines that cannot fetch or store them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import SAMPLE, cli, importing, write
from huggingface_hub import snapshot_download
from huggingface_hub.utils import filter_repo_objects
from media import CUES, sound, write_media

from erc_pipeline.extractors import hub
from erc_pipeline.extractors.speech.recognition import Recogniser

SMALL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def export(tmp_path):
    """Exports two sentences through a hub cache that holds only a model's settings and weights."""
    snapshot_download(SMALL, cache_dir=tmp_path / "hub", allow_patterns=["config.json", "model.safetensors"])
    preset = write(tmp_path / "p.toml", f'[text]\nextractor = "transformer"\nmodel = "{SMALL}"')
    lines = write(tmp_path / "a.txt", "A: I love it.\nB: Go to hell.")

    def run(cache, **variables):
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")} | variables
        return cli(
            "export", lines, "--preset", preset, "--cache", tmp_path / cache, "-o", tmp_path / "a.npz", env=environment
        )

    return run


def test_the_rest_of_a_partial_download_is_fetched_once(export, tmp_path):
    assert "Downloading" in export("first").stderr
    assert not np.allclose(*np.load(tmp_path / "a.npz")["text"], atol=0.05)
    write(next((tmp_path / "hub").glob("models--*")) / "blobs/other.incomplete", "x")
    again = export("second")
    assert (again.returncode, "Downloading" in again.stderr) == (0, False)


@pytest.mark.parametrize("listed", [True, False])
def test_offline_a_partial_download_is_refused(export, tmp_path, listed):
    for listing in () if listed else (tmp_path / "hub").glob("models--*/trees"):
        shutil.rmtree(listing)
    done = export("cache", HF_HUB_OFFLINE="1")
    assert done.returncode == 2
    assert f"hf download {SMALL}" in done.stderr or "no tokenizer files" in done.stderr


def test_one_copy_of_the_weights_is_downloaded():
    files = ["model.safetensors", "model.fp32-00001-of-00002.safetensors", "model-00001-of-00002.safetensors"]
    assert list(filter_repo_objects(files, allow_patterns=hub.FILES, ignore_patterns=hub.VARIANTS)) == files[::2]


def test_with_a_read_only_home_the_recogniser_is_kept_in_the_cache(tmp_path):
    home = write(tmp_path / "home", "no folder can be made under a file, even by root")
    environment = os.environ | {
        "HF_HUB_CACHE": Recogniser.named("tiny", None).folder().parents[2].as_posix(),
        "XDG_CACHE_HOME": str(home),
    }
    options = ("--whisper", "tiny", "--preset", "light", "--modalities", "audio", "--cache", tmp_path / "cache")
    for _ in range(2):  # the second run has to know the first one's output
        file = write_media(tmp_path / "a.wav", sound(0))
        done = cli("export", file, *options, "-o", tmp_path / "a.npz", env=environment)
        assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "a.npz")["words"].item().lower() == CUES[0].text.lower()


def test_opensmile_works_under_a_path_with_accents(pipeline, tmp_path):
    import opensmile

    shutil.copytree(Path(opensmile.__file__).parent, tmp_path / "José/opensmile")
    options = ("--preset", "light", "--modalities", "audio", "--cache", tmp_path / "cache", "-o", tmp_path / "a.npz")
    assert cli("export", SAMPLE, *options, env=importing(tmp_path / "José")).returncode == 0
    pipeline.export(SAMPLE, preset="light", modalities="audio", output=tmp_path / "plain.npz")
    assert np.array_equal(*(np.load(tmp_path / name)["audio"] for name in ("a.npz", "plain.npz")))
