"""`train --init`: start from a trained model, and keep a change only if held-out rows show that it helps."""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch

from erc_pipeline.core.labels import meaning
from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.records import Dialogue
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.calibration import ENOUGH_TO_CALIBRATE
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.model.fine_tuning import (
    Sample,
    clearly_better,
    cross_validated,
    fit_correction,
    sample_of,
    with_confirmed_rows,
)
from erc_pipeline.model.mtg_erc import new_network
from erc_pipeline.model.prediction import probabilities
from erc_pipeline.stages.graph import find_utterances, find_vectors
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import Dataset
from erc_pipeline.workflows.training.fusion import Trained, card_of, train_fusion
from erc_pipeline.workflows.training.overlap import seen_in
from erc_pipeline.workflows.training.plan import Plan

UNLABELLED_FOR_EACH = 5  # dialogues; enough to stand for the rest, without extracting a whole corpus


def starting_model(start: Checkpoint, dataset: Dataset, seed: int) -> Trained:
    """The same model. For another set of labels, those that it knows keep their part of the output layers."""
    card, weights, same = card_of(dataset, seed, []), start.group("network"), dataset.labels == start.card.labels
    known = {meaning(label): index for index, label in enumerate(start.card.labels)}
    chosen = np.array([np.arange(len(start.card.labels)) == known.get(meaning(x)) for x in dataset.labels], np.float32)
    chosen = np.eye(len(chosen), dtype=np.float32) if same else chosen  # (new labels, old labels)
    weights |= {name: chosen @ x for name, x in weights.items() if name.startswith(("output.", "shortcuts."))}
    card.language, card.temperature = start.card.language, start.card.temperature
    card.offsets = (chosen @ start.card.offsets).tolist()
    card.trust_floors = start.card.trust_floors if same else {}  # the rule adds a logit for each of the old labels
    return Trained(new_network(dataset.dims, len(dataset.labels), card.settings, seed, weights), card)


def rows_of(model: Trained, conversations: Sequence[Conversation], modalities: Collection[str] = ()) -> Sample:
    return sample_of(conversations, probabilities(in_torch(model.network), model.card, conversations), modalities)


def correct_output(model: Trained, conversations: Sequence[Conversation], same_labels: bool) -> bool:
    """Add a linear correction to the shortcuts and the output's bias, and say whether it was kept."""
    dims = {name: size for name, size in model.card.dims.items() if name not in model.card.trust_floors}
    sample = rows_of(model, conversations, dims)
    sample = with_confirmed_rows(sample) if same_labels else sample.take(sample.truth != UNLABELLED)
    penalty, out_of_fold = cross_validated(sample)
    if same_labels and not clearly_better(sample, out_of_fold):
        return False
    correction = torch.tensor(model.card.temperature * fit_correction(sample, penalty).T, dtype=torch.float32)
    weights = model.network.state_dict()
    *parts, bias = correction.split([*dims.values(), 1], 1)
    for name, part in zip(dims, parts, strict=True):
        weights[f"shortcuts.{name}.weight"] += part
    weights["output.bias"] += bias[:, 0]
    return True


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


def fine_tune(task: Task, plan: Plan, start: Checkpoint, dataset: Dataset) -> Trained:
    model, same = starting_model(start, dataset, plan.seed), dataset.labels == start.card.labels
    scored_on = dataset.conversations(dataset.dev)
    if same:
        dataset = replace(dataset, train=unseen(task, start, dataset.train), dev=unseen(task, start, dataset.dev))
    train, dev = dataset.conversations(dataset.train), dataset.conversations(dataset.dev)
    context = unlabelled(task, dataset, plan.seed) if same else []
    corrected = bool(train) and correct_output(model, dataset.windows([*dataset.train, *context]), same)
    if train and sum((conversation.labels != UNLABELLED).sum() for conversation in dev) >= ENOUGH_TO_CALIBRATE:
        weights = {name: value.numpy() for name, value in model.network.state_dict().items()}
        whole = train_fusion(task.run, plan, dataset, weights)
        whole.card.language, whole.card.trust_floors = model.card.language, model.card.trust_floors
        before, after = rows_of(model, dev), rows_of(whole, dev)
        if clearly_better(before.take(before.truth != UNLABELLED), after.logits[before.truth != UNLABELLED]):
            return whole
    scores = model.scores(scored_on)
    model.card.training |= {"best_epoch": 1, "history": [{name: scores[name] for name in ("weighted_f1", "log_loss")}]}
    task.corpus.notes.append(
        "The output layers were refitted to these labels, and the rest of the starting model was kept."
        if corrected
        else "These labels show no clear gain over the starting model, so it is saved unchanged. "
        "Label more rows, and among them some that it has right."
    )
    return model
