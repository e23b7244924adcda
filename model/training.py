"""Train MTG-ERC: select on the development split, stop early, resume after a kill, repeat exactly with a seed."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from torch import nn
from torch.nn import functional

from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.metrics import confusion_matrix, log_loss, weighted_f1
from erc_pipeline.model.mtg_erc import MtgErc, collate
from erc_pipeline.model.prediction import scores
from erc_pipeline.model.settings import ModelSettings, TrainingSettings
from erc_pipeline.resume import assign, load_state, save_state, snapshot, update_average
from erc_pipeline.windows import UNLABELLED

ENOUGH_TO_CALIBRATE = 200
OUTPUT_LAYERS = ("output.", "shortcuts.")


@dataclass(frozen=True)
class Epoch:
    weighted_f1: float
    log_loss: float


def new_network(
    dims: Mapping[str, int],
    classes: int,
    settings: ModelSettings,
    seed: int,
    start: Mapping[str, NDArray[Any]] | None = None,
    keep_output: bool = True,
) -> MtgErc:
    torch.manual_seed(seed)
    network = MtgErc(dims, classes, settings)
    kept = {name: value for name, value in (start or {}).items() if keep_output or not name.startswith(OUTPUT_LAYERS)}
    network.load_state_dict({name: torch.tensor(value) for name, value in kept.items()}, strict=False)
    return network


def labelled_scores(network: MtgErc, conversations: Sequence[Conversation]) -> tuple[Any, Any]:
    labels = np.concatenate([one.labels for one in conversations])
    return np.concatenate(scores(network, conversations))[labels != UNLABELLED], labels[labels != UNLABELLED]


def with_dropped_modality(conversation: Conversation, chance: float, rng: random.Random) -> Conversation:
    """Now and then mask one modality throughout, so that the model can do without it."""
    if rng.random() >= chance:
        return conversation
    present = conversation.present.copy()
    present[:, rng.randrange(3)] = False
    return replace(conversation, present=np.where(present.any(1, keepdims=True), present, conversation.present))


def batches_of(conversations: Sequence[Conversation], size: int, rng: random.Random) -> list[list[Conversation]]:
    """Shuffled, with like lengths together so that little is padding."""
    order = rng.sample(conversations, len(conversations))
    batches = []
    for first in range(0, len(order), 16 * size):
        pool = sorted(order[first : first + 16 * size], key=len)
        batches += [pool[at : at + size] for at in range(0, len(pool), size)]
    return rng.sample(batches, len(batches))


def fit(
    network: MtgErc,
    train: Callable[[int], Sequence[Conversation]],
    dev: Sequence[Conversation],
    settings: TrainingSettings,
    seed: int,
    state_file: Path | None = None,
    report: Callable[[list[Epoch]], None] = lambda history: None,
) -> list[Epoch]:
    """Leave the network with the weights of its best epoch. `train` gives each epoch's conversations."""
    device = str(network.output.weight.device)
    weights: dict[str, torch.Tensor] = dict(network.named_parameters())
    average, best = snapshot(weights), snapshot(weights)
    groups = {"weights": weights, "average": average, "best": best}
    optimizer = torch.optim.AdamW(
        weights.values(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    saved = load_state(state_file, groups, optimizer) if state_file else {}
    history, step = [Epoch(**epoch) for epoch in saved.get("history", [])], saved.get("step", 0)

    while len(history) < settings.epochs and not has_stalled(history, settings.patience):
        rng = random.Random(f"{seed} epoch {len(history)}")
        torch.manual_seed(rng.getrandbits(32))
        conversations = train(len(history))
        batches = batches_of(conversations, settings.batch_size, rng)
        while len(batches) < settings.least_steps:
            batches += batches_of(conversations, settings.batch_size, rng)
        # Every utterance weighs the same, whatever the size of its batch.
        per_batch = sum((one.labels != UNLABELLED).sum() for batch in batches for one in batch) / len(batches)
        network.train()
        for members in batches:
            batch = collate([with_dropped_modality(one, settings.modality_dropout, rng) for one in members], device)
            loss = functional.cross_entropy(network(batch).mT, batch.labels, ignore_index=UNLABELLED, reduction="sum")
            optimizer.zero_grad()
            (loss / per_batch).backward()
            nn.utils.clip_grad_norm_(weights.values(), 5.0, foreach=device == "cpu" or None)
            optimizer.step()
            update_average(average, weights, step, settings.averaging)
            step += 1

        current = snapshot(weights)
        assign(weights, average)
        logits, truth = labelled_scores(network, dev)
        score = weighted_f1(confusion_matrix(truth, logits.argmax(1), logits.shape[1]))
        history.append(Epoch(float(score), log_loss(softmax(logits, 1), truth)))
        if best_epoch(history) == len(history) - 1:
            assign(best, average)
        assign(weights, current)
        if state_file:
            save_state(state_file, groups, optimizer, {"history": list(map(vars, history)), "step": step})
        report(history)
    assign(weights, best)
    return history


def best_epoch(history: Sequence[Epoch]) -> int:
    return max(range(len(history)), key=lambda index: (history[index].weighted_f1, -history[index].log_loss))


def has_stalled(history: Sequence[Epoch], patience: int) -> bool:
    """Neither score has improved for `patience` epochs. F1 alone can lie flat while the loss still falls."""
    if len(history) <= patience:
        return False
    earlier, recent = history[:-patience], history[-patience:]
    return max(e.weighted_f1 for e in recent) <= max(e.weighted_f1 for e in earlier) and (
        min(e.log_loss for e in recent) > min(e.log_loss for e in earlier) - 0.002
    )


def calibration(logits: Any, truth: Any, counts: Any) -> tuple[float, list[float]]:
    """A temperature for the least log loss, and class offsets for the best weighted F1, both from development rows.

    The offsets are one number times the log of the class counts, and the F1 is the one that the calibrated
    probabilities expect: seven free numbers, or F1 on the labels themselves, would fit the split's noise.
    `counts` are the training split's. It is the larger sample, so the rows are weighted to its mix of classes.
    """
    classes = logits.shape[1]
    if len(truth) < ENOUGH_TO_CALIBRATE:
        return 1.0, [0.0] * classes
    found = minimize_scalar(lambda t: log_loss(softmax(logits / t, 1), truth), bounds=(0.5, 4))
    rarity = -np.log(counts + 1.0)
    rarity -= rarity.mean()
    weights = (counts / np.bincount(truth, minlength=classes).clip(1))[truth, None]
    likely = softmax(logits / found.x, 1)
    for _ in range(20):  # a temperature does not mend a model that expects too much of some class
        likely = likely * (counts + 1.0) / likely.sum(0)
        likely *= weights / likely.sum(1, keepdims=True)

    def expected_f1(strength: float) -> float:
        return float(weighted_f1(likely.T @ np.eye(classes)[(logits / found.x + strength * rarity).argmax(1)]))

    return float(found.x), (max(np.linspace(0, 0.6, 25), key=expected_f1) * rarity).tolist()
