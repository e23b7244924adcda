"""Other packages' extractors, and what enters an extractor's key."""

import json

import numpy as np
import pytest
from conftest import SAMPLE, cli, computed, importing, write
from media import CUES

from erc_pipeline import ErcError
from erc_pipeline.config.presets import load_preset, parse_preset
from erc_pipeline.extractors.base import AudioExtractor, VisualExtractor

ROWS = [{"file": SAMPLE, "start": cue.start, "end": cue.end, "emotion": "ab"[n % 2]} for n, cue in enumerate(CUES)]


class Loudness(AudioExtractor):
    parts: int = 2

    def measure(self, samples):
        return [part.std() for part in np.array_split(samples, self.parts)]


def test_a_model_of_an_extractor_object_finds_its_class_again_or_names_it(pipeline, fresh, tmp_path):
    folder = fresh.train(
        ROWS, preset="light", extractors=[Loudness(parts=3)], modalities="audio", epochs=1, output=tmp_path / "model"
    ).folder
    assert json.loads((folder / "checkpoint.json").read_text())["dims"] == {"audio": 3}
    assert pipeline.extract(ROWS, model=folder).stages["audio"].computed == 6
    with pytest.raises(ErcError, match=r"audio\.parts is 2, not 3"):
        pipeline.label(ROWS, model=folder, extractors=[Loudness()])
    assert "there is no extractor 'Loudness'" in cli("label", SAMPLE, "--model", folder).stderr
    with pytest.raises(ErcError, match="takes instances"):
        pipeline.extract(ROWS, extractors=[Loudness])


def test_editing_a_class_in_a_notebook_gives_new_vectors(fresh, tmp_path):
    for value in (1, 2):
        cell = {"__name__": "__main__", "AudioExtractor": AudioExtractor}
        exec(f"class Constant(AudioExtractor):\n def measure(self, samples): return [{value}]", cell)
        fresh.export(ROWS[:1], extractors=[cell["Constant"]()], modalities="audio", output=tmp_path / "a.npz")
        assert np.load(tmp_path / "a.npz")["audio"] == value


def test_a_missing_plug_in_is_named_with_its_package(tmp_path, monkeypatch):
    write(tmp_path / "site/erc_loud-1.dist-info/METADATA", "Name: erc-loud\nVersion: 1")
    points = f"[erc_pipeline.extractors]\nloud = {__name__}:Loudness\nlost = erc_lost:Lost"
    write(tmp_path / "site/erc_loud-1.dist-info/entry_points.txt", points)
    with monkeypatch.context() as installed:
        installed.syspath_prepend(tmp_path / "site")
        recorded = load_preset("light").given([Loudness()]).described()
        assert parse_preset(recorded, tmp_path).extractors["audio"] == Loudness()
        with pytest.raises(ErcError, match=r"'lost' is installed, but cannot be imported.*erc_lost"):
            parse_preset({"audio": {"extractor": "lost"}}, tmp_path)
    with pytest.raises(ErcError, match="'loud' is a plug-in from the package erc-loud"):
        parse_preset(recorded, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nhiden = 1", r"model\.hiden: there is no such setting; choose from hidden, dropout"),
        ("[audio]\nset = 1", r"audio\.set: .* choose from extractor, reduce_to, feature_set"),
        ("[traning]", "traning: .* choose from .*training"),
    ],
)
def test_an_unknown_key_lists_the_valid_ones(tmp_path, text, message):
    with pytest.raises(ErcError, match=message):
        load_preset(write(tmp_path / "p.toml", f'based_on = "light"\n{text}'))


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
