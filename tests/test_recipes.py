"""The recipes agree with what is shipped."""

import subprocess
import sys

import pytest
from conftest import SAMPLE

from erc_pipeline.config.models import load_model
from erc_pipeline.config.presets import load_preset
from erc_pipeline.extractors.base import WEIGHTS
from erc_pipeline.model.checkpoint import MODELS

ROOT = SAMPLE.parents[1]


@pytest.mark.parametrize("name", ["default", "multilingual"])
def test_a_shipped_checkpoint_records_its_recipes_settings(name):
    model, recipe = load_model(name, name), load_preset(ROOT / f"recipes/{name}.toml")
    recorded = model.preset.sections
    assert (recorded.adapter, recorded.training) == (recipe.sections.adapter, recipe.sections.training)
    assert model.checkpoint.card.settings == recipe.sections.model
    assert model.preset.reduce_to == recipe.reduce_to
    assert recorded.training.epochs == len(model.checkpoint.card.training["history"])


def test_the_shipped_weights_stay_under_60_megabytes():
    weights = [*MODELS.glob("*/*.safetensors"), *WEIGHTS.glob("*.safetensors")]
    assert len(weights) == 7
    assert sum(file.stat().st_size for file in weights) < 60e6


def test_voices_are_made_again_when_other_actors_are_withheld():
    program = (
        "import pandas, voices; from erc_pipeline.extractors.audio.extractors import OpenSmile;"
        "tables = [pandas.DataFrame({'actor': list(actors)}) for actors in ('ab', 'ab', 'ac')];"
        "print(len({voices.voices_file(table, OpenSmile()) for table in tables}))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT / "recipes", text=True) == "2\n"


def test_withheld_speakers_reach_no_fit(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "recipes")
    monkeypatch.setitem(sys.modules, "corpora", None)  # the tests have a module of that name, which this restores
    del sys.modules["corpora"]
    from corpora import recordings
    from talking_faces import face_clips
    from television import television
    from voices import voice_clips

    withheld = recordings(data).query("withheld")
    assert set(withheld.corpus) == {"ravdess", "crema-d-audio", "javanese-video", "mustard"}
    lines = [dialogue.utterances[-1].extra["path"] for dialogue in television(data)]
    for fitted in (voice_clips(data).path, face_clips(data).path, lines):
        assert len(fitted) > 100
        assert not set(fitted) & set(withheld.path)
