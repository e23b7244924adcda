"""From a corpus to reduced vectors: fit the text adapter, freeze it, extract through the cache, fit reductions."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from erc_pipeline.config.presets import Preset
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import DIMENSIONS, Dialogue, Utterance
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.extractors.base import TextExtractor
from erc_pipeline.extractors.text.flattening import flatten
from erc_pipeline.model.batch import Conversation, longest_window, model_windows
from erc_pipeline.model.conversations import conversation_of, fit_reductions
from erc_pipeline.model.fitting.affect import FEWEST_RATINGS
from erc_pipeline.model.reduction import Reduction
from erc_pipeline.stages.graph import find_utterances, find_vectors
from erc_pipeline.stages.text import text_windows
from erc_pipeline.workflows.classes import classes_of
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.plan import Plan
from erc_pipeline.workflows.training.splits import labelled, train_and_dev


@dataclass(frozen=True)
class Dataset:
    """Ready for any number of fusion models."""

    preset: Preset
    labels: list[str]
    classes: dict[str, int]  # by each spelling of a label
    reductions: dict[str, Reduction]
    window: int
    train: list[Dialogue]
    dev: list[Dialogue]
    flattened: list[Dialogue]  # copies of training dialogues, as a recogniser writes them

    @property
    def dims(self) -> dict[str, int]:
        return {name: reduction.size for name, reduction in self.reductions.items()}

    @property
    def class_counts(self) -> np.ndarray:
        """In the training split."""
        emotions = (row.emotion for dialogue in self.train for row in dialogue.utterances)
        return np.bincount([self.classes[x] for x in emotions if x in self.classes], minlength=len(self.labels))

    def windows(self, dialogues: Iterable[Dialogue]) -> list[Conversation]:
        wholes = (conversation_of(dialogue.utterances, self.reductions, self.classes) for dialogue in dialogues)
        settings = self.preset.sections.model
        return [whole.window(part) for whole in wholes for part in model_windows(len(whole), self.window, settings)]

    def conversations(self, dialogues: Iterable[Dialogue]) -> list[Conversation]:
        """The windows that have a label."""
        return [window for window in self.windows(dialogues) if (window.labels != UNLABELLED).any()]

    def supervised(self, dialogues: Iterable[Dialogue]) -> list[Conversation]:
        """The windows that have a label or a rating."""
        return [window for window in self.windows(dialogues) if window.supervised.any()]


def flattened_copies(dialogues: Sequence[Dialogue], plan: Plan) -> Iterator[Dialogue]:
    text, rng = plan.preset.extractors.get("text"), random.Random(plan.seed)
    if not isinstance(text, TextExtractor):
        return
    for dialogue in rng.sample(dialogues, round(plan.preset.sections.training.flattened * len(dialogues))):
        for turns, (span, _) in text_windows(dialogue, text):
            for copy in flatten(turns, rng):
                rows = []
                for index, (slot, words) in copy:
                    speaker = None if slot is None else str(slot)
                    rows.append(Utterance("", words, speaker, span[index].emotion, ratings=span[index].ratings))
                yield Dialogue(dialogue.id, rows)


def rating(preset: Preset, train: Sequence[Dialogue], plan: Plan) -> Preset:
    """The preset, with an output for each dimension that the training rows rate or the starting model has."""
    counts = Counter(name for dialogue in train for row in dialogue.utterances for name in row.ratings)
    kept = plan.start.checkpoint.card.settings.affect if plan.start else ()
    affect = tuple(name for name in DIMENSIONS if counts[name] >= FEWEST_RATINGS or name in kept)
    return preset.having(model=preset.sections.model.model_copy(update={"affect": affect}))


def prepare(whole: Task, plan: Plan, pool: Sequence[Dialogue], held_out: Sequence[Dialogue] = ()) -> Dataset:
    """Everything is fitted to the training part of `pool`. `held_out` only gets its vectors."""
    train, dev = train_and_dev(pool, plan.dev_share, plan.seed, whole.corpus.notes)
    unlabelled = [each for each in pool if each.split in ("train", None) and not labelled([each])]
    train += [each for each in unlabelled if any(row.ratings for row in each.utterances)]
    run, corpus, preset = whole.run, whole.only([*train, *dev, *held_out]).corpus, plan.preset
    find_utterances(run, corpus, whole.options, preset)
    corpus.require_something()
    classes = classes_of(corpus, plan.labels)
    preset = rating(preset, train, plan)
    if preset.sections.adapter and not plan.start:
        from erc_pipeline.workflows.training.adapter import with_adapters

        preset = with_adapters(run, plan, (train, dev), classes)
    find_vectors(run, corpus, preset)
    corpus.require_something()
    flattened = list(flattened_copies(train, plan))
    find_vectors(run, whole.only(flattened).corpus, preset.keeping(["text"] if flattened else []))
    if plan.start:
        reductions = {name: x for name, x in plan.start.checkpoint.reductions.items() if name in preset.extractors}
        window = plan.start.checkpoint.card.window  # it has learnt no later position
    else:
        window = longest_window(train)
        reductions = fit_reductions(whole.only(train).corpus.utterances(), preset.reduce_to)
    for name, dialogues in (("training", train), ("development", dev)):
        rows = (row for dialogue in dialogues for row in dialogue.utterances if row.emotion)
        if dialogues and not any(row.vectors.keys() & reductions.keys() for row in rows):
            reasons = "; ".join(f"{key}: {why}" for key, why in dialogues[0].utterances[0].missing.items())
            raise ErcError(f"No labelled row of the {name} split has a modality to learn from ({reasons}).")
    return Dataset(preset, plan.labels, classes, reductions, window, train, dev, flattened)
