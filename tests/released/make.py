"""Make format-1.zip: small checkpoints, their labels and a cache, as release 0.1.0 wrote them.

Install that release, then run this from a checkout's root: python tests/released/make.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import erc_pipeline.models
from erc_pipeline import Pipeline
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.model.fitting.training import new_network

SAMPLE = Path("sample_media/dialogue.mp4").absolute()
NARROW = "[model]\nhidden = 8\n"
PRESETS = {
    "light": f'based_on = "light"\n{NARROW}',
    "adapted": f'{NARROW}[text]\nextractor = "dialogue"\nmodel = "sentence-transformers/all-MiniLM-L6-v2"\n'
    "[adapter]\nlayers = 1\nrank = 2\nlearning_rate = 0.02\n"
    "[[adapter.others]]\nlayers = 2\nrank = 1\nlearning_rate = 0.02",
}


def narrow_default(folder):
    """The default model's extractors and reductions, under a network that is small enough to store."""
    default = erc_pipeline.models.load_model("default").checkpoint
    card = default.card.model_copy(update={"settings": default.card.settings.model_copy(update={"hidden": 8})})
    card.preset["model"]["hidden"] = 8
    weights = {name: value.numpy() for name, value in new_network(card.dims, 7, card.settings, 0).state_dict().items()}
    seen = {name: hashes[:1] for name, hashes in default.group("seen").items()}
    Checkpoint.of(card, weights, default.reductions, seen).save(folder, default.folder / "adapter.safetensors")
    return folder


with tempfile.TemporaryDirectory() as scratch:
    scratch, stored = Path(scratch), Path(scratch, "stored")
    pipeline = Pipeline(cache=stored / "cache")
    table = pipeline.label(SAMPLE).to_pandas()
    table.assign(emotion=table.predicted).to_csv(manifest := scratch / "labelled.csv", index=False)
    for name, text in PRESETS.items():
        (scratch / "preset.toml").write_text(text)
        pipeline.train(manifest, preset=scratch / "preset.toml", epochs=4, output=stored / name)
    pipeline.train(manifest, init=narrow_default(scratch / "narrow"), epochs=4, output=stored / "from-default")
    labels = {
        name: [utterance.probabilities for utterance in pipeline.label(SAMPLE, model=model).utterances]
        for name, model in {
            "default": "default",
            **{name: stored / name for name in (*PRESETS, "from-default")},
        }.items()
    }
    (stored / "labels.json").write_text(json.dumps(labels))
    pipeline.label(shutil.copy(SAMPLE, scratch), model="default", whisper="tiny", modalities="text")
    (stored / "from-default/adapter.safetensors").unlink()  # the default model's own
    shutil.rmtree(stored / "cache/erc-v1/digests")  # they name this machine's inodes
    shutil.make_archive("tests/released/format-1", "zip", stored)
