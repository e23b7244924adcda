"""The paper's Tables 5 and 6, and two plainer models, over several seeds."""

import logging
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import ttest_rel

from erc_pipeline import __version__
from erc_pipeline.cache import Entry
from erc_pipeline.content import digest
from erc_pipeline.engine import Task
from erc_pipeline.errors import ErcError
from erc_pipeline.results import AblationResult
from erc_pipeline.splits import labelled
from erc_pipeline.training import Trainer, data_digest, scored
from erc_pipeline.windows import UNLABELLED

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


def row_of(name: str, runs: list[dict[str, Any]], full: list[dict[str, Any]] | None) -> dict[str, Any]:
    row: dict[str, Any] = {"variant": name}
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
    task: Task, seeds: int, epochs: int | None, chosen: Sequence[str] | None, split: str | None
) -> AblationResult:
    if seeds < 1 or split not in (None, "dev", "test"):
        raise ErcError("--seeds must be 1 or more, and --split must be dev or test.")
    cache, corpus = task.engine.cache, task.corpus
    cache.create()
    trainer = Trainer(task, 0, epochs, cache.root / "adapters")
    test = labelled([dialogue for dialogue in corpus.dialogues if dialogue.split == "test" and split != "dev"])
    prepared = trainer.prepare(corpus.dialogues, test)
    splits = [prepared.conversations(one) for one in (prepared.train, prepared.dev, test or prepared.dev)]
    variants = variants_of(list(prepared.dims))
    if unknown := [name for name in chosen or () if name not in variants]:
        raise ErcError(f"There is no variant {unknown[0]!r}. Choose from {', '.join(variants)}.")
    if not test:
        corpus.notes.append("These scores are on the development split, which also chose each model's epoch.")
    data = digest(__version__, list(map(data_digest, splits)), prepared.labels, trainer.settings.model_dump())
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in chosen or variants}
    for name, found in runs.items():
        modalities, switches = variants[name]
        model = prepared.preset.sections.model.model_copy(update=switches)
        subset = replace(prepared, reductions={key: prepared.reductions[key] for key in modalities})
        train, dev, held_out = ([one.only(modalities) for one in part] for part in splits)
        train = [one for one in train if (one.labels[one.present.any(1)] != UNLABELLED).any()]
        for seed in range(seeds):
            # Each run is cached, so a killed ablation goes on where it stopped.
            key = digest(data, modalities, model.model_dump(), seed)
            if not (entry := cache.get("ablation", key)):
                trainer.work = cache.root / "ablation" / key
                log.info(f"{name}, seed {seed}")
                network, card = trainer.fit(subset, train, dev, model, seed)
                entry = Entry(
                    scored(network, card, held_out) | {"dev_weighted_f1": scored(network, card, dev)["weighted_f1"]}
                )
                cache.put("ablation", key, entry)
                shutil.rmtree(trainer.work, ignore_errors=True)
            found.append(entry.info)
            task.engine.display.progress("models", sum(map(len, runs.values())), len(runs) * seeds)
    rows = [row_of(name, found, runs.get("full")) for name, found in runs.items()]
    return AblationResult(
        split="test" if test else "dev", seeds=seeds, rows=rows, failures=corpus.failures, notes=corpus.notes
    )
