"""The recipes agree with what is shipped."""

import subprocess
import sys

from conftest import SAMPLE

from erc_pipeline.config.models import load_model
from erc_pipeline.config.presets import load_preset

ROOT = SAMPLE.parents[1]


def test_the_shipped_checkpoint_records_its_recipes_settings():
    recorded, recipe = load_model("default").preset, load_preset(ROOT / "recipes/default_model.toml")
    for section in ("adapter", "model", "training"):
        assert getattr(recorded.sections, section) == getattr(recipe.sections, section)
    assert (recorded.sections.model, recorded.reduce_to) == (
        load_model("default").checkpoint.card.settings,
        recipe.reduce_to,
    )
    assert recorded.sections.training.epochs == len(load_model("default").checkpoint.card.training["history"])


def test_voices_are_made_again_when_other_actors_are_withheld():
    program = (
        "import pandas, voices; from erc_pipeline.extractors.audio.extractors import OpenSmile;"
        "tables = [pandas.DataFrame({'actor': list(actors)}) for actors in ('ab', 'ab', 'ac')];"
        "print(len({voices.voices_file(table, OpenSmile()) for table in tables}))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT / "recipes", text=True) == "2\n"
