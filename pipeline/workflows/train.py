"""Train a model from end to end, after any cross-validation."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from erc_pipeline.config.models import Model
from erc_pipeline.core.results import Json, TrainResult
from erc_pipeline.inputs.ratings import read_ratings
from erc_pipeline.model.checkpoint import WORK_FOLDER
from erc_pipeline.model.fitting.affect import refit_affect
from erc_pipeline.model.mtg_erc import MtgErc
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.outputs.training_report import write_training_report
from erc_pipeline.workflows.extract import by_language
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import Dataset, prepare
from erc_pipeline.workflows.training.fine_tune import fine_tune
from erc_pipeline.workflows.training.fusion import Trained, save_model, train_fusion, using_network
from erc_pipeline.workflows.training.plan import Plan, plan_training
from erc_pipeline.workflows.training.splits import folds_of, labelled


def fitted(task: Task, plan: Plan, dataset: Dataset) -> Trained:
    start = plan.start and plan.start.checkpoint
    trained = fine_tune(task, plan, start, dataset) if start else train_fusion(task.run, plan, dataset)
    refit_affect(trained.network, dataset.supervised(dataset.train))
    return trained


def cross_validate(task: Task, plan: Plan, count: int) -> Iterator[Json]:
    pool = labelled([dialogue for dialogue in task.corpus.dialogues if dialogue.split != "test"])

    def report(fold: int, scores: Json) -> None:
        plan.on_epoch(scores | {"fold": fold})

    for number, fold in enumerate(folds_of(pool, count, plan.seed), 1):
        held_out = set(fold)
        dataset = prepare(task, plan, [replace(each, split=None) for each in pool if each not in held_out], fold)
        yield fitted(task, replace(plan, on_epoch=partial(report, number)), dataset).scores(dataset.conversations(fold))


def reader_of(task: Task, start: Model) -> Model:
    """`--init default` starts from the multilingual model if any labelled dialogue needs it."""
    shares = by_language(task.only(labelled(task.corpus.dialogues)), start)
    return shares[-1][1]


def train(
    task: Task,
    folder: Path,
    start: Model | None,
    seed: int,
    epochs: int | None,
    folds: int | None,
    network: type[MtgErc] | None = None,
    on_epoch: Callable[[Json], object] | None = None,
) -> TrainResult:
    read_ratings(task.corpus)
    start = start and reader_of(task, start)
    plan = using_network(plan_training(task, seed, epochs, folder / WORK_FOLDER, start), network)
    plan = replace(plan, on_epoch=on_epoch or plan.on_epoch)
    fold_scores = [] if folds is None else list(cross_validate(task, plan, folds))
    dataset = prepare(task, plan, task.corpus.dialogues)
    trained = fitted(task, plan, dataset)
    save_model(task.run, folder, trained, dataset, start)
    shutil.rmtree(plan.work, ignore_errors=True)
    result = TrainResult(
        folder=folder,
        labels=plan.labels,
        modalities=list(dataset.dims),
        best_epoch=trained.card.training["best_epoch"],
        history=trained.card.training["history"],
        dev=trained.card.training["scores"] if start else trained.scores(dataset.conversations(dataset.dev)),
        baselines=trained.card.training.get("baselines", {}),
        scored_on="dev" if dataset.dev else "cross-validation",
        folds=fold_scores,
        failures=task.corpus.failures,
        notes=list(dict.fromkeys(task.corpus.notes)),
    )
    counts = dict(zip(dataset.labels, dataset.class_counts.tolist(), strict=True))
    write_training_report(result, trained.card, counts, start.name if start else None, Guard(task.run.cache.folder))
    return result
