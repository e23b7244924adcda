"""What a training run will do, settled before any work."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from erc_pipeline.config.models import Model
from erc_pipeline.config.presets import Preset
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.results import Json
from erc_pipeline.model.fitting.calibration import ENOUGH_TO_CALIBRATE
from erc_pipeline.workflows.classes import keep_classes, own_labels
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.splits import labelled


@dataclass(frozen=True)
class Plan:
    preset: Preset  # with the settings as they will be used
    labels: list[str]
    seed: int
    work: Path  # holds what a killed run resumes from
    start: Model | None
    dev_share: float  # 0 where cross-validation takes the place of a dev split
    on_epoch: Callable[[Json], object] = lambda scores: None


def plan_training(task: Task, seed: int, epochs: int | None, work: Path, start: Model | None = None) -> Plan:
    if epochs is not None and epochs < 1:
        raise ErcError("--epochs must be 1 or more.")
    preset = task.preset(start)
    training, adapter, rules = preset.sections.training, preset.sections.adapter, preset.sections.corpus
    training = training.model_copy(update={"epochs": epochs or training.epochs})
    if start:  # its adapter has not seen these rows, and a fine-tune goes into the shortcuts
        training = training.model_copy(update={"text_noise": 0.0, "flattened": 0.0})
        preset = preset.having(model=start.checkpoint.card.settings.model_copy(update={"shortcuts": True}))
    elif adapter:
        preset = preset.having(adapter=adapter.within(training.epochs))
    preset = preset.having(training=training)
    keep_classes(task.corpus, rules, rules.drop_other_labels)
    if not labelled(task.corpus.dialogues):
        raise ErcError("There is nothing to train on: no row has an `emotion`. Fill in that column of a manifest.")
    learnable = task.only(dialogue for dialogue in task.corpus.dialogues if dialogue.split != "test").corpus
    labels = own_labels(learnable)
    if start and set(map(meaning, labels)) <= set(map(meaning, start.checkpoint.card.labels)):
        labels = start.checkpoint.card.labels
    if len(labels) < 2:
        raise ErcError("Training needs at least two different labels outside the test split.")
    few = training.dev_share * sum(bool(row.emotion) for row in learnable.utterances()) < ENOUGH_TO_CALIBRATE
    return Plan(preset, labels, seed, work, start, 0.0 if start and few else training.dev_share)
