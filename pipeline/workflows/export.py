"""Gather a corpus's vectors, and write them for other ERC code."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from erc_pipeline.config.models import Model
from erc_pipeline.config.presets import Preset
from erc_pipeline.core import __version__
from erc_pipeline.core.atomic import replacing
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import MODALITIES, Corpus
from erc_pipeline.core.results import ExportResult, Json
from erc_pipeline.model.conversations import conversation_of, fit_reductions
from erc_pipeline.model.reduction import Reduction
from erc_pipeline.outputs.features import FEATURE_FORMATS, LAYOUTS, Export, write_npz, write_parquet, write_pickle
from erc_pipeline.outputs.guard import require_safe_file
from erc_pipeline.workflows.classes import classes_of, keep_classes, own_labels
from erc_pipeline.workflows.extract import extract_vectors
from erc_pipeline.workflows.task import Task

FORMAT = 1
LIBRARIES = ("av", "numpy", "opencv-python-headless", "opensmile", "torch", "transformers")


def gathered(corpus: Corpus, preset: Preset, reductions: dict[str, Reduction], model: Model | None) -> Export:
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
    labels = own_labels(corpus)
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
    }
    return Export(corpus, columns, vectors, present, classes_of(corpus, labels), record)


def export(task: Task, model: Model | None, file: Path, form: str | None, layout: str | None) -> ExportResult:
    corpus, form = task.corpus, form or FEATURE_FORMATS.get(file.suffix.lower())
    if form not in FEATURE_FORMATS.values():
        raise ErcError("Give --format npz, parquet or pickle, or an output with one of those extensions.")
    if layout not in (None, *LAYOUTS):
        raise ErcError(f"There is no layout {layout!r}. Choose from {', '.join(LAYOUTS)}.")
    require_safe_file(file, corpus.files())
    preset = task.preset(model)
    keep_classes(corpus, preset.sections.corpus, preset.sections.corpus.drop_other_labels or form == "pickle")
    extract_vectors(task, preset)
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if dialogue.utterances]
    if not corpus.dialogues:
        raise ErcError("There are no utterances to export.")
    if model:
        reductions = model.checkpoint.reductions
    else:
        wanted = preset.keeping([name for name, choice in preset.choices.items() if choice.reduce_to])
        train = task.only(dialogue for dialogue in corpus.dialogues if dialogue.split in ("train", None))
        reductions = fit_reductions(train.corpus.utterances(), wanted.reduce_to)
        for name in (name for name in wanted.extractors if name not in reductions):
            if any(name in row.vectors for row in corpus.utterances()):
                corpus.notes.append(
                    f"The training split has no {name} to fit a reduction to, so those vectors are whole."
                )
    found = gathered(corpus, preset, reductions, model)
    with replacing(file) as temporary:
        if form == "pickle":
            two = (
                all(len({row.speaker for row in d.utterances}) <= 2 for d in corpus.dialogues) and corpus.kind != "meld"
            )
            write_pickle(found, temporary, layout or ("dialoguernn" if two else "mmgcn"))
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
