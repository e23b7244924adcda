"""`train --init`: correct a trained model where held-out rows show that it helps, or give it other labels."""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from erc_pipeline.core.labels import meaning
from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.records import Dialogue
from erc_pipeline.core.results import Json
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.checkpoint import Arrays, Card, Checkpoint
from erc_pipeline.model.fitting.calibration import ENOUGH_TO_CALIBRATE
from erc_pipeline.model.fitting.fine_tuning import (
    Sample,
    clearly_better,
    cross_validated,
    fit_correction,
    sample_of,
    with_confirmed_rows,
)
from erc_pipeline.model.fitting.new_labels import fit_relabelling
from erc_pipeline.model.metrics import softmax, summary
from erc_pipeline.model.mtg_erc import new_network, weights_for
from erc_pipeline.model.prediction import probabilities
from erc_pipeline.stages.graph import find_utterances, find_vectors
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import Dataset
from erc_pipeline.workflows.training.fusion import Trained, card_of, train_fusion
from erc_pipeline.workflows.training.overlap import seen_in
from erc_pipeline.workflows.training.plan import Plan

UNLABELLED_FOR_EACH = 5  # dialogues; enough to stand for the rest, without extracting a whole corpus


def starting_model(start: Checkpoint, dataset: Dataset, seed: int) -> Trained:
    """As it was, with its own labels."""
    kept = ("labels", "language", "temperature", "offsets", "trust_floors")
    card = card_of(dataset, seed, []).model_copy(update={name: getattr(start.card, name) for name in kept})
    weights = weights_for(start, dataset.dims)
    return Trained(new_network(dataset.dims, len(card.labels), card.settings, seed, weights), card)


def rows_of(model: Trained, conversations: Sequence[Conversation], modalities: Collection[str] = ()) -> Sample:
    return sample_of(conversations, probabilities(in_torch(model.network), model.card, conversations), modalities)


def labelled_rows(model: Trained, conversations: Sequence[Conversation], modalities: Collection[str] = ()) -> Sample:
    sample = rows_of(model, conversations, modalities)
    return sample.take(sample.truth != UNLABELLED)


def weights_of(model: Trained) -> Arrays:
    return {name: value.numpy().copy() for name, value in model.network.state_dict().items()}


def with_correction(card: Card, weights: Arrays, modalities: Collection[str], correction: np.ndarray) -> Trained:
    """Add `features @ correction` to the logits, through the shortcuts and the output's bias."""
    *parts, bias = np.split(correction.T, np.cumsum([card.dims[name] for name in modalities], dtype=int), 1)
    added = {f"shortcuts.{name}.weight": part for name, part in zip(modalities, parts, strict=True)}
    weights = weights | {name: weights[name] + x for name, x in (added | {"output.bias": bias[:, 0]}).items()}
    return Trained(new_network(card.dims, len(card.labels), card.settings, 0, weights), card)


def corrected(start: Trained, conversations: Sequence[Conversation]) -> tuple[Trained, np.ndarray] | None:
    """For the model's own labels, if it clearly helps. With it come the labelled rows' out-of-fold logits."""
    # A reader's few scores are weighed by how reliable they are, which one linear correction would undo.
    modalities = [
        name for name in start.card.dims if name not in (*start.card.settings.gated, *start.card.trust_floors)
    ]
    rows = rows_of(start, conversations, modalities)
    confirmed = with_confirmed_rows(rows)
    sample, labelled = confirmed.take(confirmed.weights > 0), rows.truth[confirmed.weights > 0] != UNLABELLED
    penalty, out_of_fold = cross_validated(sample)
    if not clearly_better(sample, out_of_fold):
        return None
    correction = start.card.temperature * fit_correction(sample, penalty)
    return with_correction(start.card, weights_of(start), modalities, correction), out_of_fold[labelled]


def relabelled(start: Trained, conversations: Sequence[Conversation], labels: list[str]) -> tuple[Trained, np.ndarray]:
    """For another set of labels, with the out-of-fold logits. Format 1's trust rule is for the old ones alone."""
    plain = start.card.model_copy(
        update={"temperature": 1.0, "offsets": [0.0] * len(start.card.labels), "trust_floors": {}}
    )
    same_meaning = np.array([[meaning(old) == meaning(new) for new in labels] for old in plain.labels], float)
    fit = fit_relabelling(labelled_rows(start._replace(card=plain), conversations, plain.dims), same_meaning)
    weights = weights_of(start)
    outputs = [name for name in weights if name.startswith(("output.", "shortcuts.")) or ".logits." in name]
    weights |= {name: fit.mixing.T @ weights[name] for name in outputs}
    card = plain.model_copy(update={"labels": labels, "temperature": fit.temperature, "offsets": fit.offsets.tolist()})
    return with_correction(card, weights, card.dims, fit.correction), fit.out_of_fold


def unseen(task: Task, start: Checkpoint, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """A model is too sure of the rows that it was trained on, so their labels would only make it surer."""
    seen = seen_in("train", start.group("seen"), dialogues, task.run.cache.content)
    if seen:
        task.corpus.notes.append(f"The starting model was trained on {len(seen):,} of these rows, so they are context.")
    blanked = {row: replace(row, emotion=None) for row in seen}
    return [replace(each, utterances=[blanked.get(row, row) for row in each.utterances]) for each in dialogues]


def unlabelled(task: Task, dataset: Dataset, seed: int) -> list[Dialogue]:
    """Some of the training dialogues that have no label, with their vectors."""
    pool = [dialogue for dialogue in task.corpus.dialogues if dialogue.split in ("train", None) and dialogue.utterances]
    pool = [dialogue for dialogue in pool if not any(row.emotion for row in dialogue.utterances)]
    some = task.only(random.Random(seed).sample(pool, min(len(pool), UNLABELLED_FOR_EACH * len(dataset.train))))
    find_utterances(task.run, some.corpus, task.options, dataset.preset)
    find_vectors(task.run, some.corpus, dataset.preset)
    return some.corpus.dialogues


def trained_throughout(task: Task, plan: Plan, model: Trained, dataset: Dataset) -> Trained | None:
    """With enough dev rows to judge it by, and if it clearly helps."""
    dev = dataset.conversations(dataset.dev)
    if sum((conversation.labels != UNLABELLED).sum() for conversation in dev) < ENOUGH_TO_CALIBRATE:
        return None
    whole = train_fusion(task.run, plan, dataset, weights_of(model))
    whole.card.language, whole.card.trust_floors = model.card.language, model.card.trust_floors
    return whole if clearly_better(labelled_rows(model, dev), labelled_rows(whole, dev).logits) else None


def compared(start: Trained, before: Sample, logits: np.ndarray, labels: list[str]) -> Json:
    """Scores on held-out rows, beside the starting model's and those of always giving the commonest label.

    A starting label that is none of `labels` stands for the one that people most often gave where it was answered.
    """
    answers, identity = before.logits.argmax(1), np.eye(len(labels))
    counts, meanings = np.bincount(before.truth, minlength=len(labels)), list(map(meaning, labels))
    together = np.eye(len(start.card.labels))[answers].T @ identity[before.truth]  # (starting labels, labels)
    mapping = np.array(
        [
            meanings.index(meaning(old)) if meaning(old) in meanings else row.argmax()
            for old, row in zip(start.card.labels, together, strict=True)
        ]
    )
    baselines = {}
    for name, given in (("start", mapping[answers]), ("majority", np.full(len(answers), counts.argmax()))):
        scores = summary(identity[given], before.truth, before.blocks, labels)
        baselines[name] = {key: scores[key] for key in ("accuracy", "weighted_f1", "macro_f1", "kappa", "per_class")}
    return {"scores": summary(softmax(logits), before.truth, before.blocks, labels), "baselines": baselines}


def fine_tune(task: Task, plan: Plan, checkpoint: Checkpoint, dataset: Dataset) -> Trained:
    """The card's `training` gets the `scores` of held-out rows, and `baselines` for them."""
    start, scored = starting_model(checkpoint, dataset, plan.seed), dataset.conversations(dataset.dev or dataset.train)
    if dataset.labels == start.card.labels:
        dataset = replace(
            dataset, train=unseen(task, checkpoint, dataset.train), dev=unseen(task, checkpoint, dataset.dev)
        )
        train = dataset.conversations(dataset.train)
        refitted = (
            corrected(start, dataset.windows([*dataset.train, *unlabelled(task, dataset, plan.seed)]))
            if train
            else None
        )
    else:
        train = dataset.conversations(dataset.train)
        refitted = relabelled(start, train, dataset.labels)
    model = refitted[0] if refitted else start
    whole = trained_throughout(task, plan, model, dataset) if train else None
    if refitted and not dataset.dev:
        found = compared(start, labelled_rows(start, train), refitted[1], dataset.labels)
    else:
        found = compared(
            start, labelled_rows(start, scored), labelled_rows(whole or model, scored).logits, dataset.labels
        )
    if whole:
        whole.card.training |= found
        return whole
    history = [{name: found["scores"][name] for name in ("weighted_f1", "log_loss")}]
    model.card.training |= found | {"best_epoch": 1, "history": history}
    task.corpus.notes.append(
        "The output layers were refitted to these labels, and the rest of the starting model was kept."
        if refitted
        else "These labels show no clear gain over the starting model, so it is saved unchanged. "
        "Label more rows, and among them some that it has right."
    )
    return model
