"""Training from end to end: fit the text adapter, freeze it, extract through the cache, then train MTG-ERC."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from erc_pipeline import __version__
from erc_pipeline.adapters import AdapterFitting
from erc_pipeline.content import digest
from erc_pipeline.conversations import conversation_of, fit_reductions
from erc_pipeline.engine import Task
from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.text import DialogueText
from erc_pipeline.label_sets import classes_of, keep_classes, own_labels
from erc_pipeline.model.batch import Conversation, model_windows
from erc_pipeline.model.checkpoint import Card, Checkpoint
from erc_pipeline.model.metrics import summary
from erc_pipeline.model.mtg_erc import MtgErc
from erc_pipeline.model.prediction import probabilities
from erc_pipeline.model.settings import ModelSettings, TrainingSettings
from erc_pipeline.model.training import Epoch, best_epoch, calibration, fit, labelled_scores, new_network
from erc_pipeline.models import Model
from erc_pipeline.records import Dialogue
from erc_pipeline.reduction import Reduction
from erc_pipeline.results import TrainResult
from erc_pipeline.settings import Preset
from erc_pipeline.splits import folds_of, labelled, remembered, train_and_dev
from erc_pipeline.windows import UNLABELLED

log = logging.getLogger("erc_pipeline")

LONGEST_WINDOW = 128


@dataclass(frozen=True)
class Prepared:
    """A corpus whose vectors are made and reduced, ready for any number of fusion models."""

    preset: Preset
    labels: list[str]
    classes: dict[str, int]
    reductions: dict[str, Reduction]
    window: int
    train: list[Dialogue]
    dev: list[Dialogue]

    @property
    def dims(self) -> dict[str, int]:
        return {name: reduction.size for name, reduction in self.reductions.items()}

    @property
    def class_counts(self) -> Any:
        """In the training split."""
        emotions = (one.emotion for dialogue in self.train for one in dialogue.utterances)
        return np.bincount([self.classes[x] for x in emotions if x in self.classes], minlength=len(self.labels))

    def conversations(self, dialogues: Sequence[Dialogue]) -> list[Conversation]:
        wholes = (conversation_of(one.utterances, self.reductions, self.classes) for one in dialogues)
        settings = self.preset.sections.model
        cut = (whole.window(window) for whole in wholes for window in model_windows(len(whole), self.window, settings))
        return [one for one in cut if (one.labels != UNLABELLED).any()]


def data_digest(conversations: Sequence[Conversation]) -> str:
    running = xxhash.xxh3_128()
    for one in conversations:
        for array in (*one.features.values(), one.present, one.labels, np.array(one.slots())):
            running.update(array.tobytes())
    return running.hexdigest()


class Trainer:
    def __init__(self, task: Task, seed: int, epochs: int | None, work: Path, start: Model | None = None) -> None:
        """`work` holds what a killed run resumes from."""
        if epochs is not None and epochs < 1:
            raise ErcError("--epochs must be 1 or more.")
        self.task, self.seed, self.epochs, self.work, self.start = task, seed, epochs, work, start
        self.preset = start.preset if start else task.preset()
        self.modalities = task.modalities(self.preset)
        self.settings: TrainingSettings = self.preset.sections.training.model_copy(
            update={"epochs": epochs} if epochs else {}
        )
        rules = self.preset.sections.corpus
        keep_classes(task.corpus, rules, rules.drop_other_labels)
        self.labels = own_labels(task.only(d for d in task.corpus.dialogues if d.split != "test").corpus)
        if not labelled(task.corpus.dialogues):
            raise ErcError("There is nothing to train on: no row has an `emotion`. Fill in that column of a manifest.")
        if start and {x.casefold() for x in self.labels} <= {x.casefold() for x in start.checkpoint.card.labels}:
            self.labels = start.checkpoint.card.labels
        if len(self.labels) < 2:
            raise ErcError("Training needs at least two different labels outside the test split.")

    def adapted(self, train: list[Dialogue], dev: list[Dialogue], classes: dict[str, int]) -> Preset:
        text, settings = self.preset.extractors.get("text"), self.preset.sections.adapter
        if self.start or not settings or not isinstance(text, DialogueText) or "text" not in self.modalities:
            return self.preset
        fitting = AdapterFitting(self.task.engine, text, classes, len(self.labels), self.work)
        file = fitting.file(train, dev, settings, self.settings.epochs, self.seed)
        return self.preset.using("text", text.model_copy(update={"adapter": file})) if file else self.preset

    def prepare(self, pool: Sequence[Dialogue], held_out: Sequence[Dialogue] = ()) -> Prepared:
        """Everything is fitted to the training part of `pool`. `held_out` only gets its vectors."""
        train, dev = train_and_dev(pool, self.settings.dev_share, self.seed, self.task.corpus.notes)
        task = self.task.only([*train, *dev, *held_out])
        for one in task.corpus.utterances():
            one.vectors.clear()
        task.run(task.transcript_stages(self.modalities))
        classes = classes_of(task.corpus, self.labels)
        preset = self.adapted(train, dev, classes)
        task.run(task.vector_stages(preset, self.modalities))
        window = min(LONGEST_WINDOW, max(len(dialogue.utterances) for dialogue in train))
        if self.start:
            reductions = {n: one for n, one in self.start.checkpoint.reductions.items() if n in self.modalities}
            window = max(window, self.start.checkpoint.card.window)
        else:
            reductions = fit_reductions(self.task.only(train).corpus.utterances(), preset)
        for name, dialogues in (("training", train), ("development", dev)):
            rows = (one for dialogue in dialogues for one in dialogue.utterances if one.emotion)
            if not any(one.vectors.keys() & reductions.keys() for one in rows):
                reasons = "; ".join(f"{key}: {why}" for key, why in dialogues[0].utterances[0].missing.items())
                raise ErcError(f"No labelled row of the {name} split has a modality to learn from ({reasons}).")
        return Prepared(preset, self.labels, classes, reductions, window, train, dev)

    def fit(
        self, prepared: Prepared, train: list[Conversation], dev: list[Conversation], model: ModelSettings, seed: int
    ) -> tuple[MtgErc, Card]:
        card = self.start.checkpoint.card if self.start else None
        weights = self.start.checkpoint.group("network") if self.start else None
        same_labels = bool(card and card.labels == self.labels)
        network = new_network(prepared.dims, len(self.labels), model, seed, weights, same_labels)
        network.to(self.task.engine.runtime.device)
        setup = (model.model_dump(), self.settings.model_dump(), seed, self.labels, card and card.digests)
        state = self.work / f"state-{digest(setup, data_digest(train), data_digest(dev))}.safetensors"

        def report(history: list[Epoch]) -> None:
            self.task.engine.display.progress("epochs", len(history), self.settings.epochs)
            last = history[-1]
            log.info(f"Epoch {len(history)}: dev weighted F1 {last.weighted_f1:.4f}, log loss {last.log_loss:.4f}")

        history = fit(network, lambda epoch: train, dev, self.settings, seed, state, report)
        return network, card_of(network, prepared, dev, model, history, seed, self.settings.calibrate)

    def cross_validated(self, count: int) -> list[dict[str, Any]]:
        pool = labelled([dialogue for dialogue in self.task.corpus.dialogues if dialogue.split != "test"])
        scores = []
        for fold in folds_of(pool, count, self.seed):
            prepared = self.prepare([replace(one, split=None) for one in pool if one not in set(fold)], fold)
            train, dev = prepared.conversations(prepared.train), prepared.conversations(prepared.dev)
            network, card = self.fit(prepared, train, dev, prepared.preset.sections.model, self.seed)
            scores.append(scored(network, card, prepared.conversations(fold)))
        return scores

    def train(self, folder: Path, folds: int | None) -> TrainResult:
        fold_scores = [] if folds is None else self.cross_validated(folds)
        prepared = self.prepare(self.task.corpus.dialogues)
        train, dev = prepared.conversations(prepared.train), prepared.conversations(prepared.dev)
        network, card = self.fit(prepared, train, dev, prepared.preset.sections.model, self.seed)
        content = self.task.engine.cache.content
        seen = remembered("train", prepared.train, content) | remembered("dev", prepared.dev, content)
        if self.start:
            seen = {name: np.union1d(seen[name], x) for name, x in self.start.checkpoint.group("seen").items()}
            card.language = self.start.checkpoint.card.language
        save_model(folder, network, card, prepared, seen)
        shutil.rmtree(self.work, ignore_errors=True)
        corpus = self.task.corpus
        return TrainResult(
            folder=folder,
            labels=self.labels,
            modalities=list(card.dims),
            best_epoch=card.training["best_epoch"],
            history=card.training["history"],
            dev=scored(network, card, dev),
            folds=fold_scores,
            failures=corpus.failures,
            notes=list(dict.fromkeys(corpus.notes)),
        )


def card_of(
    network: MtgErc,
    prepared: Prepared,
    dev: Sequence[Conversation],
    model: ModelSettings,
    history: list[Epoch],
    seed: int,
    calibrate: bool,
) -> Card:
    temperature, offsets = 1.0, [0.0] * len(prepared.labels)
    if calibrate:
        temperature, offsets = calibration(*labelled_scores(network, dev), prepared.class_counts)
    used = {name: prepared.preset.extractors[name].pinned() for name in prepared.dims}
    return Card(
        labels=prepared.labels,
        dims=prepared.dims,
        settings=model,
        window=prepared.window,
        preset=replace(prepared.preset, extractors=used).described(),
        versions={name: extractor.version for name, extractor in used.items()},
        temperature=temperature,
        offsets=offsets,
        training={
            "release": __version__,
            "seed": seed,
            "best_epoch": best_epoch(history) + 1,
            "history": list(map(vars, history)),
        },
    )


def save_model(folder: Path, network: MtgErc, card: Card, prepared: Prepared, seen: dict[str, Any]) -> None:
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    adapter = getattr(prepared.preset.extractors["text"], "adapter", None) if "text" in card.dims else None
    Checkpoint.of(card, weights, prepared.reductions, seen).save(folder, adapter)


def scored(network: MtgErc, card: Card, conversations: Sequence[Conversation]) -> dict[str, Any]:
    if not conversations:
        raise ErcError("No labelled row that was held out has a modality to score.")
    truth = np.concatenate([one.labels for one in conversations])
    dialogue = np.repeat(np.arange(len(conversations)), list(map(len, conversations)))
    answers, known = np.concatenate(probabilities(network, card, conversations)), truth != UNLABELLED
    return summary(answers[known], truth[known], dialogue[known], card.labels)
