"""Gather a corpus's vectors, and write them for other ERC code."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from erc_pipeline.config.models import Model
from erc_pipeline.config.presets import Preset
from erc_pipeline.core import __version__
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import MODALITIES, Corpus
from erc_pipeline.core.results import ExportResult, Json
from erc_pipeline.model.conversations import conversation_of, fit_reductions
from erc_pipeline.model.reduction import Reduction
from erc_pipeline.outputs.features import (
    FEATURE_FORMATS,
    LAYOUTS,
    Export,
    usual_layout,
    write_npz,
    write_parquet,
    write_pickle,
)
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.workflows.classes import classes_of, keep_classes, own_labels
from erc_pipeline.workflows.extract import extract_vectors
from erc_pipeline.workflows.task import Task

FORMAT = 1
LIBRARIES = ("av", "numpy", "opencv-python-headless", "opensmile", "torch", "transformers")


def gathered(
    corpus: Corpus, labels: list[str], preset: Preset, reductions: dict[str, Reduction], model: Model | None
) -> Export:
    rows = [(dialogue, row) for dialogue in corpus.dialogues for row in dialogue.utterances]
    sizes = {name: len(vector) for _, row in rows for name, vector in row.vectors.items()}
    present = np.array([[name in row.vectors for name in MODALITIES] for _, row in rows], bool).reshape(-1, 3)
    vectors = conversation_of([row for _, row in rows], reductions).features
    for name in (name for name in MODALITIES if name not in vectors):
        nothing = np.zeros(sizes.get(name, 0), np.float32)
        vectors[name] = np.stack([row.vectors.get(name, nothing) for _, row in rows])
    columns: dict[str, Any] = {
        "dialogue": [dialogue.id for dialogue, _ in rows],
        "split": [dialogue.split or "train" for dialogue, _ in rows],
        "id": [row.id for _, row in rows],
        "speaker": [row.speaker or "" for _, row in rows],
        "emotion": [row.emotion or "" for _, row in rows],
        "words": [row.text or "" for _, row in rows],
        "file": [str(row.file or "") for _, row in rows],
        "start": np.array([row.start for _, row in rows], float),
        "end": np.array([row.end for _, row in rows], float),
    } | {f"missing_{name}": [row.missing.get(name, "") for _, row in rows] for name in MODALITIES}
    used = {name: extractor.pinned() for name, extractor in preset.extractors.items() if name in sizes}
    record: Json = {
        "format": FORMAT,
        "versions": {"erc-pipeline": __version__} | {name: version(name) for name in LIBRARIES},
        "model": model and model.name,
        "extractors": {
            name: preset.choices[name].model_dump() | {"version": each.version} | each.key_settings()
            for name, each in used.items()
        },
        "reduced": sorted(reductions),
        "feature_names": {
            name: x for name, each in used.items() if name not in reductions and (x := each.feature_names())
        },
        "masks": {name: dict(Counter(filter(None, columns[f"missing_{name}"]))) for name in MODALITIES},
        "labels": labels,
        "corpus": corpus.kind,
    }
    return Export(corpus, columns, vectors, present, classes_of(corpus, labels), record)


def export(
    task: Task, model: Model | None, file: Path, form: str | None, layout: str | None, force: bool
) -> ExportResult:
    corpus, form = task.corpus, form or FEATURE_FORMATS.get(file.suffix.lower())
    if form not in FEATURE_FORMATS.values():
        raise ErcError("Give --format npz, parquet or pickle, or an output with one of those extensions.")
    if layout not in (None, *LAYOUTS):
        raise ErcError(f"There is no layout {layout!r}. Choose from {', '.join(LAYOUTS)}.")
    guard, preset = Guard(task.run.cache.folder, corpus.files(), force), task.preset(model)
    guard.check(file)
    # Classes, components and layout are those of the whole corpus, so that its shards fit together.
    whole = task.only(corpus.as_read).corpus
    keep_classes(whole, preset.sections.corpus, preset.sections.corpus.drop_other_labels or form == "pickle")
    sizes = {} if model else {name: size for name, size in preset.reduce_to.items() if size}
    train = [dialogue for dialogue in whole.dialogues if sizes and dialogue.split in ("train", None)]
    extract_vectors(task.only(dict.fromkeys([*corpus.dialogues, *train])), preset)
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if dialogue.utterances]
    if not corpus.dialogues:
        raise ErcError("There are no utterances to export.")
    reductions = model.checkpoint.reductions if model else fit_reductions(task.only(train).corpus.utterances(), sizes)
    for name in sizes.keys() - reductions.keys():
        if any(name in row.vectors for row in corpus.utterances()):
            corpus.notes.append(f"The training split has no {name} to fit a reduction to, so those vectors are whole.")
    found = gathered(corpus, own_labels(whole), preset, reductions, model)
    with guard.writing(file) as temporary:
        if form == "pickle":
            write_pickle(found, temporary, layout or usual_layout(whole))
        else:
            (write_npz if form == "npz" else write_parquet)(found, temporary)
    return ExportResult(
        file=file,
        utterances=len(found.present),
        sizes={name: rows.shape[1] for name, rows in found.vectors.items()},
        stages=dict(task.run.counts),
        failures=corpus.failures,
        notes=corpus.notes,
    )
