"""Train MTG-ERC: select on the development split, stop early, resume after a kill, repeat exactly with a seed."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.networks.resume import assign, load_state, save_state, snapshot, update_average
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation, collate, padded
from erc_pipeline.model.metrics import confusion_matrix, log_loss, softmax, weighted_f1
from erc_pipeline.model.mtg_erc import MtgErc
from erc_pipeline.model.prediction import logits
from erc_pipeline.model.settings import TrainingSettings


@dataclass(frozen=True)
class Epoch:
    weighted_f1: float  # on the dev split, as is the log loss
    log_loss: float
    train_loss: float | None = None  # the mean for an utterance, with dropout and any class weights


def labelled_logits(network: MtgErc, conversations: Sequence[Conversation]) -> tuple[np.ndarray, np.ndarray]:
    labels = np.concatenate([conversation.labels for conversation in conversations])
    found = np.concatenate(logits(in_torch(network), conversations))[:, : network.classes]
    return found[labels != UNLABELLED], labels[labels != UNLABELLED]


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


def summed_loss(
    network: MtgErc, conversations: Sequence[Conversation], text_noise: float, class_weights: np.ndarray | None
) -> torch.Tensor:
    """Log loss, and the squared error of any ratings. A modality that the whole batch lacks costs nothing."""
    device, used = next(network.parameters()).device, {name for item in conversations for name in item.modalities}
    inputs = {name: torch.tensor(array, device=device) for name, array in collate(conversations, used).items()}
    if text_noise and "text" in inputs:
        inputs["text"] += text_noise * torch.randn_like(inputs["text"])
    truth = torch.tensor(padded([item.labels for item in conversations], UNLABELLED), device=device)
    rated = torch.tensor(padded([item.rated(network.settings.affect) for item in conversations], np.nan), device=device)
    scores, ratings = network(**inputs).tensor_split([network.classes], -1)
    squared_error: torch.Tensor = (ratings - rated)[~rated.isnan()].square().sum()
    weights = None if class_weights is None else scores.new_tensor(class_weights)
    return functional.cross_entropy(scores.mT, truth, weights, ignore_index=UNLABELLED, reduction="sum") + squared_error


def fit(
    network: MtgErc,
    train: Callable[[int], Sequence[Conversation]],
    dev: Sequence[Conversation],
    settings: TrainingSettings,
    seed: int,
    state_file: Path | None = None,
    report: Callable[[list[Epoch]], None] = lambda history: None,
    class_weights: np.ndarray | None = None,
) -> list[Epoch]:
    """Leave the network with the weights of its best epoch. `train` gives each epoch's conversations."""
    device = str(next(network.parameters()).device)
    # A subclass may have buffers too, such as a batch normalisation's.
    weights = {name: x for name, x in (*network.named_parameters(), *network.named_buffers()) if x.is_floating_point()}
    average, best = snapshot(weights), snapshot(weights)
    groups = {"weights": weights, "average": average, "best": best}
    optimizer = torch.optim.AdamW(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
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
        per_batch = sum(item.supervised.sum() for batch in batches for item in batch) / len(batches)
        network.train()
        losses = []
        for members in batches:
            masked = [with_dropped_modality(member, settings.modality_dropout, rng) for member in members]
            loss = summed_loss(network, masked, settings.text_noise, class_weights) / per_batch
            optimizer.zero_grad()
            loss.backward()
            losses.append(loss.detach())
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=device == "cpu" or None)
            optimizer.step()
            update_average(average, weights, step, settings.averaging)
            step += 1

        current = snapshot(weights)
        assign(weights, average)
        found, truth = labelled_logits(network, dev)
        score = weighted_f1(confusion_matrix(truth, found.argmax(1), found.shape[1]))
        history.append(Epoch(float(score), log_loss(softmax(found), truth), float(torch.stack(losses).mean())))
        if best_epoch(history) == len(history) - 1:
            assign(best, average)
        assign(weights, current)
        if state_file:
            save_state(state_file, groups, optimizer, {"history": list(map(vars, history)), "step": step})
        report(history)
    assign(weights, best)
    return history


def best_epoch(history: Sequence[Epoch]) -> int:
    return max(range(len(history)), key=lambda index: (history[index].weighted_f1, -history[index].log_loss), default=0)


def has_stalled(history: Sequence[Epoch], patience: int) -> bool:
    """Neither score has improved for `patience` epochs. F1 alone can lie flat while the loss still falls."""
    if len(history) <= patience:
        return False
    earlier, recent = history[:-patience], history[-patience:]
    return max(e.weighted_f1 for e in recent) <= max(e.weighted_f1 for e in earlier) and (
        min(e.log_loss for e in recent) > min(e.log_loss for e in earlier) - 0.002
    )
