"""Train a shipped model and write it to pipeline/checkpoints/. A killed run resumes from runs/MODEL/.

python recipes/default_model.py DATA default|multilingual
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from compose import NEUTRAL, Composer
from corpora import ROOT, RUNS, training_recordings
from evidence import face_evidence, voice_evidence
from ratings import add_valence
from television import SELECTION_SPEAKER, television
from text_adapter import SEED, text_adapter
from text_corpora import read_corpus, sample, selection_half

from erc_pipeline.config.options import Options
from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.dag.cache import Cache
from erc_pipeline.dag.engine import Engine
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.conversations import conversation_of
from erc_pipeline.model.fitting.affect import refit_affect
from erc_pipeline.outputs.progress import Display
from erc_pipeline.stages.graph import find_vectors
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import Dataset, prepare
from erc_pipeline.workflows.training.fusion import save_model, train_fusion
from erc_pipeline.workflows.training.plan import Plan, plan_training

LINES = {  # drawn from each corpus
    "default": {"meld": 5500, "goemotions": 3000, "dailydialog": 3600, "mosei": 1500},
    "multilingual": {
        "meld": 800,
        "meld-de": 1800,
        "meld-zh": 1800,
        "emotiontalk-zh": 800,
        "goemotions": 2600,
        "dailydialog": 1400,
        "mosei": 600,
    },
}
RARITY = 0.6  # of the adapter's preference for rare emotions: this network's idea of how common they are is shipped
DEV_LINES = {"default": 1200, "multilingual": 400}  # at most, of each corpus


def recordings_seen(data: Path) -> list[Dialogue]:
    dialogues = []
    for clip in training_recordings(data).itertuples():
        dialogues.append(Dialogue("", [Utterance("0", emotion=clip.emotion)]))
        dialogues[-1].utterances[0].use_media(Path(clip.path))
    return dialogues


def dev_lines(data: Path, name: str, most: int) -> list[Dialogue]:
    dialogues = [each for each in selection_half(data, name) if any(row.emotion for row in each.utterances)]
    ends = np.cumsum([len(dialogue.utterances) for dialogue in dialogues])
    return [replace(dialogue, id=name) for dialogue, end in zip(dialogues, ends, strict=True) if end <= most]


def text_dataset(data: Path, model: str, task: Task) -> tuple[Plan, Dataset, dict[str, list[Dialogue]]]:
    """With each corpus's training dialogues and their flattened copies, by its name."""
    rng, corpora = random.Random(SEED + 1), {}
    for name, lines in LINES[model].items():
        corpora[name] = [replace(dialogue, id=name) for dialogue in sample(data, name, lines, rng, RARITY)]
    dev = [dialogue for name in corpora for dialogue in dev_lines(data, name, DEV_LINES[model])]
    plan = plan_training(task, SEED, None, RUNS / model)
    text = plan.preset.extractors["text"].model_copy(update={"adapter": text_adapter(data, model)})
    plan = replace(plan, preset=plan.preset.having(adapter=None).using("text", text))
    dataset = prepare(task, plan, [*(dialogue for dialogues in corpora.values() for dialogue in dialogues), *dev])
    for copy in dataset.flattened:
        corpora[copy.id].append(copy)
    add_valence(corpora, dataset.reductions["text"])
    return plan, dataset, corpora


def aligned(data: Path, task: Task, text: Dataset, composer: Composer) -> tuple[list[Conversation], list[Conversation]]:
    """Television lines with their own voices and faces: those to train on, and those to choose the epoch by."""
    dialogues, train, dev = television(data), [], []
    find_vectors(task.run, task.only(dialogues).corpus, text.preset)
    for dialogue in dialogues:
        words = conversation_of(dialogue.utterances, text.reductions, text.classes)
        whole = composer.recorded(words, [row.extra.get("path") for row in dialogue.utterances])
        (dev if dialogue.utterances[-1].speaker == SELECTION_SPEAKER else train).append(whole)
    return train, dev


def main(data: Path, model: str, folder: Path) -> None:
    """The steps of `train` on several corpora's text, with voices and faces attached to it in each epoch."""
    engine, display = Engine(Cache(), None, "auto", None, 120), Display(quiet=False)
    recipe = load_preset(preset := str(ROOT / f"recipes/{model}.toml"))
    with display.shown():
        task = Task.read(engine, display.progress, Options(preset=preset, modalities="text"), [data / "meld"])
        plan, text, corpora = text_dataset(data, model, task)
        voices = voice_evidence(data, recipe.extractors["audio"].pinned())
        faces = face_evidence(data, recipe.extractors["visual"].pinned(), engine.runtime)
        whole = replace(text.preset, extractors=recipe.extractors | text.preset.extractors)
        reductions = text.reductions | {"audio": voices.reduction, "visual": faces.reduction}
        # Calibration is on MELD: on DailyDialog, which is nearly all neutral, it would learn to be too sure.
        in_meld = [dialogue for dialogue in text.dev if dialogue.id.startswith("meld")]
        dataset = replace(text, preset=whole.having(model=recipe.sections.model), reductions=reductions, dev=in_meld)

        composer, words = Composer(voices, faces), {name: text.supervised(each) for name, each in corpora.items()}
        singles = [each for name in words if name != "goemotions" for each in words[name] if len(each) == 1]
        lines = [line for line in singles if line.labels[0] == NEUTRAL]
        real, real_dev = aligned(data, task, text, composer)

        def epoch_data(epoch: int) -> list[Conversation]:
            return composer.compose([each for name in words for each in words[name]], lines, epoch) + real

        rng, dev = np.random.default_rng(SEED), text.conversations(text.dev)
        composed_dev = [composer.varied(each, rng.choice(["natural", "acted", "wordless"]), rng) for each in dev[::2]]
        other_dev = text.conversations(dialogue for dialogue in text.dev if dialogue not in in_meld)
        more_dev = [*map(composer.text_alone, other_dev), *real_dev, *composed_dev]
        trained = train_fusion(task.run, plan, dataset, epoch_data=epoch_data, more_dev=more_dev)
        # People's own ratings of valence count four times as much as those that `add_valence` made.
        refit_affect(trained.network, [*epoch_data(0), *map(composer.text_alone, 3 * words["mosei"])])
    trained.card.language = "en" if model == "default" else "mul"
    trained.card.preset["adapter"] = recipe.described()["adapter"]
    seen = [*(dialogue for name in corpora for dialogue in read_corpus(data, name, "train")), *recordings_seen(data)]
    save_model(task.run, folder, trained, replace(dataset, train=seen, dev=text.dev))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], ROOT / "pipeline/checkpoints" / sys.argv[2])
