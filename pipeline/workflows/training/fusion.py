"""Train MTG-ERC on a dataset, calibrate it, score it and save it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from erc_pipeline.config.models import Model
from erc_pipeline.core import __version__
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.networks.conversion import in_torch
from erc_pipeline.core.results import Json
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.dag.runner import Run
from erc_pipeline.model.batch import Conversation
from erc_pipeline.model.blueprint import own_code
from erc_pipeline.model.checkpoint import ADAPTER, DETECTOR, Card, save_checkpoint
from erc_pipeline.model.fitting.calibration import calibration
from erc_pipeline.model.fitting.training import Epoch, best_epoch, fit, labelled_logits
from erc_pipeline.model.metrics import summary
from erc_pipeline.model.mtg_erc import MtgErc, new_network, with_network
from erc_pipeline.model.prediction import probabilities
from erc_pipeline.workflows.training.dataset import Dataset
from erc_pipeline.workflows.training.overlap import remembered
from erc_pipeline.workflows.training.plan import Plan

log = logging.getLogger("erc_pipeline")


class Trained(NamedTuple):
    network: MtgErc
    card: Card

    def scores(self, conversations: Sequence[Conversation]) -> Json:
        if not conversations:
            raise ErcError("No labelled row that was held out has a modality to score.")
        truth = np.concatenate([conversation.labels for conversation in conversations])
        dialogue = np.repeat(np.arange(len(conversations)), list(map(len, conversations)))
        answers = np.concatenate(probabilities(in_torch(self.network), self.card, conversations))
        known = truth != UNLABELLED
        return summary(answers[known], truth[known], dialogue[known], self.card.labels)


def data_digest(conversations: Sequence[Conversation]) -> str:
    running = xxhash.xxh3_128()
    for item in conversations:
        for array in (*item.features.values(), item.present, item.labels, item.rated(), np.array(item.slots())):
            running.update(array.tobytes())
    return running.hexdigest()


def card_of(dataset: Dataset, seed: int, history: Sequence[Epoch]) -> Card:
    """Not yet calibrated."""
    used = {name: dataset.preset.extractors[name].pinned() for name in dataset.dims}
    record = {"best_epoch": best_epoch(history) + 1, "history": list(map(vars, history))}
    return Card(
        labels=dataset.labels,
        dims=dataset.dims,
        settings=dataset.preset.sections.model,
        window=dataset.window,
        preset=replace(dataset.preset, extractors=used).described(),
        versions={name: extractor.version for name, extractor in used.items()},
        offsets=[0.0] * len(dataset.labels),
        training={"release": __version__, "seed": seed} | record,
    )


def using_network(plan: Plan, network: type[MtgErc] | None) -> Plan:
    if network and plan.start:
        raise ErcError("`init` keeps its model's network. Give `network` or `init`, and not both.")
    return (
        replace(plan, preset=plan.preset.having(model=with_network(plan.preset.sections.model, network)))
        if network
        else plan
    )


def class_weights(plan: Plan, dataset: Dataset) -> np.ndarray | None:
    chosen, counts = dataset.preset.sections.training.class_weights, dataset.class_counts
    if not isinstance(chosen, dict):
        return counts.sum() / np.count_nonzero(counts) / counts.clip(1) if chosen else None
    known = set(map(meaning, dataset.labels))
    if not plan.start and (unknown := [label for label in chosen if meaning(label) not in known]):
        raise ErcError(f"class_weights names {unknown[0]!r}, which is none of the labels: {', '.join(dataset.labels)}.")
    by_meaning = {meaning(label): weight for label, weight in chosen.items()}
    return np.array([chosen.get(label, by_meaning.get(meaning(label), 1.0)) for label in dataset.labels])


def train_fusion(
    run: Run,
    plan: Plan,
    dataset: Dataset,
    start: Mapping[str, np.ndarray] = {},
    epoch_data: Callable[[int], Sequence[Conversation]] | None = None,
    more_dev: Sequence[Conversation] = (),
) -> Trained:
    """`epoch_data` gives each epoch its own conversations. `more_dev` only helps to choose the epoch."""
    sections, dev = dataset.preset.sections, dataset.conversations(dataset.dev)
    train = epoch_data(0) if epoch_data else dataset.supervised([*dataset.train, *dataset.flattened])
    network = new_network(dataset.dims, len(dataset.labels), sections.model, plan.seed, start)
    setup = (
        sections.model_dump(mode="json"),
        plan.seed,
        dataset.labels,
        plan.start and plan.start.checkpoint.card.digests,
        *own_code(sections.model),
    )
    state = plan.work / f"state-{digest(setup, data_digest(train), data_digest([*dev, *more_dev]))}.safetensors"

    def report(history: list[Epoch]) -> None:
        run.progress("epochs", len(history), sections.training.epochs)
        last = history[-1]
        log.info(
            f"Epoch {len(history)}: training loss {last.train_loss:.4f}; "
            f"dev weighted F1 {last.weighted_f1:.4f}, log loss {last.log_loss:.4f}"
        )
        plan.on_epoch({"epoch": len(history)} | vars(last))

    network.to(run.engine.runtime.device)
    epochs, weights = epoch_data or (lambda _: train), class_weights(plan, dataset)
    history = fit(network, epochs, [*dev, *more_dev], sections.training, plan.seed, state, report, weights)
    card = card_of(dataset, plan.seed, history)
    if sections.training.calibrate:
        card.temperature, card.offsets = calibration(*labelled_logits(network, dev), dataset.class_counts)
    return Trained(network, card)


def save_model(run: Run, folder: Path, trained: Trained, dataset: Dataset, start: Model | None = None) -> None:
    content = run.cache.content
    seen = remembered("train", dataset.train, content) | remembered("dev", dataset.dev, content)
    if start:
        seen = {name: np.union1d(seen[name], hashes) for name, hashes in start.checkpoint.group("seen").items()}
    groups = {"network": {name: x.cpu().numpy() for name, x in trained.network.state_dict().items()}, "seen": seen}
    for modality, reduction in dataset.reductions.items():
        groups[f"reduction/{modality}"] = {name: x for name, x in vars(reduction).items() if x is not None}
    extractors, extras = dataset.preset.keeping(dataset.dims).extractors, {}
    if adapter := getattr(extractors.get("text"), "adapter", None):
        extras[ADAPTER] = adapter
    if detector := getattr(extractors.get("visual"), "detector_weights", None):
        extras[DETECTOR], trained.card.preset["visual"]["detector_weights"] = detector, DETECTOR
    save_checkpoint(folder, trained.card, groups, extras)
