"""The paper's Tables 5 and 6, and two plainer models, over several seeds."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.stats import ttest_rel

from erc_pipeline.core import __version__
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.results import AblationResult, Json
from erc_pipeline.dag.cache import Entry, MemoryCache
from erc_pipeline.model.mtg_erc import MtgErc
from erc_pipeline.workflows.task import Task
from erc_pipeline.workflows.training.dataset import prepare
from erc_pipeline.workflows.training.fusion import data_digest, train_fusion, using_network
from erc_pipeline.workflows.training.plan import Plan, plan_training
from erc_pipeline.workflows.training.splits import labelled

log = logging.getLogger("erc_pipeline")

SWITCHES = {
    "no-inter-transformers": "inter_transformers",
    "no-intra-transformers": "intra_transformers",
    "no-inter-relations": "inter_relations",
    "no-intra-relations": "intra_relations",
    "no-graph": "graph",
    "no-fusion": "fusion",
}


def variants_of(modalities: Sequence[str]) -> dict[str, tuple[Sequence[str], dict[str, bool]]]:
    subsets = [subset for size in range(1, len(modalities)) for subset in combinations(modalities, size)]
    return (
        {"full": (modalities, {})}
        | {"+".join(subset): (subset, {}) for subset in subsets}
        | {name: (modalities, {switch: False}) for name, switch in SWITCHES.items()}
    )


def row_of(name: str, runs: list[Json], full: list[Json] | None) -> Json:
    row: Json = {"variant": name}
    for measure in ("accuracy", "weighted_f1", "dev_weighted_f1"):
        values = [run[measure] for run in runs]
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
        row[measure] = {"mean": float(np.mean(values)), "spread": spread, "seeds": values}
    row["p_value"] = None
    if full and name != "full" and len(runs) > 1:
        with warnings.catch_warnings(action="ignore"):  # equal scores have no variance, and so no p-value
            p_value = ttest_rel(row["weighted_f1"]["seeds"], [run["weighted_f1"] for run in full]).pvalue
        row["p_value"] = None if np.isnan(p_value) else float(p_value)
    return row


def ablate(
    task: Task,
    seeds: int,
    epochs: int | None,
    chosen: Sequence[str] | None,
    split: str | None,
    network: type[MtgErc] | None = None,
) -> AblationResult:
    if seeds < 1 or split not in (None, "dev", "test"):
        raise ErcError("--seeds must be 1 or more, and --split must be dev or test.")
    with task.run.cache.work_folder() as folder:
        plan = using_network(plan_training(task, 0, epochs, folder / "adapters"), network)
        return compare(task, plan, seeds, chosen, split)


def compare(task: Task, plan: Plan, seeds: int, chosen: Sequence[str] | None, split: str | None) -> AblationResult:
    # A user's network may rest on code of theirs that no key covers, so its scores are not kept.
    cache, corpus = MemoryCache() if plan.preset.sections.model.network else task.run.cache, task.corpus
    test = labelled([dialogue for dialogue in corpus.dialogues if dialogue.split == "test" and split != "dev"])
    whole = prepare(task, plan, corpus.dialogues, test)
    variants = variants_of(list(whole.dims))
    if unknown := [name for name in chosen or () if name not in variants]:
        raise ErcError(f"There is no variant {unknown[0]!r}. Choose from {', '.join(variants)}.")
    if not test:
        corpus.notes.append("These scores are on the development split, which also chose each model's epoch.")
    data = [data_digest(whole.conversations(part)) for part in (whole.train, whole.flattened, whole.dev, test)]
    runs: dict[str, list[Json]] = {name: [] for name in chosen or variants}
    for name, found in runs.items():
        modalities, switches = variants[name]
        preset = whole.preset.having(model=whole.preset.sections.model.model_copy(update=switches))
        dataset = replace(whole, preset=preset, reductions={key: whole.reductions[key] for key in modalities})
        settings = preset.sections.model_dump(include={"model", "training"})
        for seed in range(seeds):
            # Each run is cached, so a killed ablation goes on where it stopped.
            key = digest(__version__, data, whole.labels, modalities, settings, seed)
            if not (entry := cache.get("ablation", key)):
                log.info(f"{name}, seed {seed}")
                work = plan.work.with_name("ablation") / key
                trained = train_fusion(task.run, replace(plan, seed=seed, work=work), dataset)
                on_test, on_dev = (
                    trained.scores(dataset.conversations(part)) for part in (test or whole.dev, whole.dev)
                )
                cache.put("ablation", key, entry := Entry(on_test | {"dev_weighted_f1": on_dev["weighted_f1"]}))
                shutil.rmtree(work, ignore_errors=True)
            found.append(entry.info)
            task.run.progress("models", sum(map(len, runs.values())), len(runs) * seeds)
    rows = [row_of(name, found, runs.get("full")) for name, found in runs.items()]
    return AblationResult(
        split="test" if test else "dev", seeds=seeds, rows=rows, failures=corpus.failures, notes=corpus.notes
    )
