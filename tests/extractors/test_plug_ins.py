"""Other packages' extractors, and what enters an extractor's key."""

import json

import pytest
from conftest import SAMPLE, cli, computed, importing, write
from media import CUES

from erc_pipeline.extractors.base import VisualExtractor


@pytest.mark.parametrize("method", ["measure(self, samples)", "embed(self, measured, runtime)"])
def test_a_plug_ins_error_is_its_own_and_stops_training(tmp_path, method):
    source = (
        f"from erc_pipeline.extractors.base import AudioExtractor\nclass Broken(AudioExtractor):\n def {method}: 1 / 0"
    )
    write(tmp_path / "site/broken.py", source)
    write(tmp_path / "site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1")
    write(tmp_path / "site/broken-1.dist-info/entry_points.txt", "[erc_pipeline.extractors]\nbroken = broken:Broken")
    preset = write(tmp_path / "p.toml", 'based_on = "light"\nvisual = false\n[audio]\nextractor = "broken"')
    rows = [f"{SAMPLE},{cue.start},{cue.end},Hello.,{'ab'[n % 2]}" for n, cue in enumerate(CUES)]
    file = write(tmp_path / "m.csv", "\n".join(["file,start,end,text,emotion", *rows]))
    done = cli("train", file, "--preset", preset, "-o", tmp_path / "model", env=importing(tmp_path / "site"))
    assert done.returncode == 2
    assert all(part in done.stderr for part in ("extractor Broken", "ZeroDivisionError", "broken.py, line 3"))
    assert not (tmp_path / "model/checkpoint.json").exists()


def test_an_inherited_version_is_part_of_the_key(fresh, monkeypatch):
    fresh.extract(SAMPLE, preset="light")
    monkeypatch.setattr(VisualExtractor, "version", 9)
    assert computed(fresh.extract(SAMPLE, preset="light")) == {"text": 0, "audio": 0, "visual": 6}


def test_opensmiles_version_is_part_of_the_key(fresh, tmp_path):
    fresh.extract(SAMPLE, preset="light", modalities="audio")
    write(tmp_path / "site/opensmile-9.0.dist-info/METADATA", "Name: opensmile\nVersion: 9.0")
    options = ("--preset", "light", "--modalities", "audio", "--cache", fresh.cache.folder, "--format", "json")
    done = cli("check", SAMPLE, *options, env=importing(tmp_path / "site"))
    assert json.loads(done.stdout)["stages"]["audio"] == {"to_compute": 6, "cached": 0}
