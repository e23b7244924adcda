"""Train a model from end to end, after any cross-validation."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from erc_pipeline.config.models import Model
from erc_pipeline.core.results import Json, TrainResult
from erc_pipeline.inputs.ratings import read_ratings
from erc_pipeline.model.affect import refit_affect
from erc_pipeline.model.checkpoint import WORK_FOLDER
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import Dataset, prepare
from erc_pipeline.workflows.training.fine_tune import fine_tune
from erc_pipeline.workflows.training.fusion import Trained, save_model, train_fusion
from erc_pipeline.workflows.training.plan import Plan, plan_training
from erc_pipeline.workflows.training.splits import folds_of, labelled


def fitted(task: Task, plan: Plan, dataset: Dataset) -> Trained:
    start = plan.start and plan.start.checkpoint
    trained = fine_tune(task, plan, start, dataset) if start else train_fusion(task.run, plan, dataset)
    refit_affect(trained.network, dataset.supervised(dataset.train))
    return trained


def cross_validate(task: Task, plan: Plan, count: int) -> Iterator[Json]:
    pool = labelled([dialogue for dialogue in task.corpus.dialogues if dialogue.split != "test"])
    for fold in folds_of(pool, count, plan.seed):
        held_out = set(fold)
        dataset = prepare(task, plan, [replace(each, split=None) for each in pool if each not in held_out], fold)
        yield fitted(task, plan, dataset).scores(dataset.conversations(fold))


def train(
    task: Task, folder: Path, start: Model | None, seed: int, epochs: int | None, folds: int | None
) -> TrainResult:
    read_ratings(task.corpus)
    plan = plan_training(task, seed, epochs, folder / WORK_FOLDER, start)
    fold_scores = [] if folds is None else list(cross_validate(task, plan, folds))
    dataset = prepare(task, plan, task.corpus.dialogues)
    trained = fitted(task, plan, dataset)
    save_model(task.run, folder, trained, dataset, start)
    shutil.rmtree(plan.work, ignore_errors=True)
    return TrainResult(
        folder=folder,
        labels=plan.labels,
        modalities=list(dataset.dims),
        best_epoch=trained.card.training["best_epoch"],
        history=trained.card.training["history"],
        dev=trained.scores(dataset.conversations(dataset.dev)),
        folds=fold_scores,
        failures=task.corpus.failures,
        notes=list(dict.fromkeys(task.corpus.notes)),
    )
