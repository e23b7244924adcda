"""Vectors for other ERC code: NPZ, Parquet, and the pickle layouts that papers share."""

import json
import pickle
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from erc_pipeline import __version__
from erc_pipeline.atomic import replacing
from erc_pipeline.conversations import conversation_of, fit_reductions
from erc_pipeline.engine import Task
from erc_pipeline.errors import ErcError
from erc_pipeline.label_sets import classes_of, keep_classes, own_labels
from erc_pipeline.model.batch import SPEAKER_SLOTS
from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.models import Model
from erc_pipeline.outputs.guard import require_safe_file
from erc_pipeline.records import Corpus
from erc_pipeline.reduction import Reduction
from erc_pipeline.results import ExportResult
from erc_pipeline.settings import Preset
from erc_pipeline.windows import speaker_slots

FORMAT = 1
FORMATS = {".npz": "npz", ".parquet": "parquet", ".pkl": "pickle", ".pickle": "pickle"}
LAYOUTS = ("dialoguernn", "cogmen", "corect", "mmgcn", "dialoguernn-meld", "sdt")
LIBRARIES = ("av", "numpy", "opencv-python-headless", "opensmile", "torch", "transformers")


@dataclass(frozen=True)
class Export:
    corpus: Corpus
    columns: dict[str, Any]  # one row an utterance
    vectors: dict[str, Any]
    present: Any
    record: dict[str, Any]


def gathered(corpus: Corpus, preset: Preset, reductions: dict[str, Reduction], model: Model | None) -> Export:
    rows = [(dialogue, one) for dialogue in corpus.dialogues for one in dialogue.utterances]
    sizes = {name: len(vector) for _, one in rows for name, vector in one.vectors.items()}
    present = np.array([[name in one.vectors for name in MODALITIES] for _, one in rows], bool).reshape(-1, 3)
    vectors = conversation_of([one for _, one in rows], reductions).features
    for name in (name for name in MODALITIES if name not in vectors):
        nothing = np.zeros(sizes.get(name, 0), np.float32)
        vectors[name] = np.stack([one.vectors.get(name, nothing) for _, one in rows])
    columns: dict[str, Any] = {
        "dialogue": [dialogue.id for dialogue, _ in rows],
        "split": [dialogue.split or "train" for dialogue, _ in rows],
        "id": [one.id for _, one in rows],
        "speaker": [one.speaker or "" for _, one in rows],
        "emotion": [one.emotion or "" for _, one in rows],
        "words": [one.text or "" for _, one in rows],
        "file": [str(one.file or "") for _, one in rows],
        "start": np.array([one.start for _, one in rows], float),
        "end": np.array([one.end for _, one in rows], float),
    } | {f"missing_{name}": [one.missing.get(name, "") for _, one in rows] for name in MODALITIES}
    used = {name: extractor.pinned() for name, extractor in preset.extractors.items() if name in sizes}
    record = {
        "format": FORMAT,
        "versions": {"erc-pipeline": __version__} | {name: version(name) for name in LIBRARIES},
        "model": model and model.name,
        "extractors": {
            name: preset.choices[name].model_dump() | {"version": one.version} | one.key_settings()
            for name, one in used.items()
        },
        "reduced": sorted(reductions),
        "feature_names": {
            name: x for name, one in used.items() if name not in reductions and (x := one.feature_names())
        },
        "masks": {name: dict(Counter(filter(None, columns[f"missing_{name}"]))) for name in MODALITIES},
        "labels": own_labels(corpus),
    }
    return Export(corpus, columns, vectors, present, record)


def write_npz(export: Export, file: Path) -> None:
    names = {f"{name}_names": found for name, found in export.record["feature_names"].items()}
    arrays = export.columns | export.vectors | names | {"present": export.present, "record": json.dumps(export.record)}
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # np.savez cannot name an array "file"
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values, allow_pickle=False)


def write_parquet(export: Export, file: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    def lists(rows: Any) -> Any:
        return pyarrow.ListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel())

    columns = {name: pyarrow.array(values, from_pandas=True) for name, values in export.columns.items()}
    columns |= {name: lists(rows) for name, rows in (export.vectors | {"present": export.present}).items()}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata={"erc_pipeline": json.dumps(export.record)}), file)


def pickle_fields(export: Export, layout: str) -> tuple[Any, ...]:
    corpus, classes = export.corpus, classes_of(export.corpus, export.record["labels"])
    one_hot = layout in ("mmgcn", "dialoguernn-meld") or (layout == "sdt" and corpus.kind != "iemocap")
    fields: dict[str, dict[str, Any]] = {name: {} for name in ("ids", "speakers", "labels", "words", *MODALITIES)}
    row = 0
    for dialogue in corpus.dialogues:
        rows, row = slice(row, row + len(dialogue.utterances)), row + len(dialogue.utterances)
        slots = [slot or 0 for slot in speaker_slots([one.speaker for one in dialogue.utterances])]
        speakers: list[Any]
        if one_hot:
            speakers = np.eye(SPEAKER_SLOTS, dtype=int)[np.minimum(slots, SPEAKER_SLOTS - 1)].tolist()
        elif max(slots) > 1:
            raise ErcError(f"The layout {layout} has two speakers, and {dialogue.id} has more. Use --layout mmgcn.")
        else:
            sexes = [(one.speaker or "")[-1:] for one in dialogue.utterances]
            speakers = sexes if set(sexes) <= {"M", "F"} else ["MF"[slot] for slot in slots]
        values = {
            "ids": export.columns["id"][rows],
            "speakers": speakers,
            "labels": [classes.get(one.emotion or "", -1) for one in dialogue.utterances],
            "words": export.columns["words"][rows],
        } | {name: list(export.vectors[name][rows]) for name in MODALITIES}
        for name, value in values.items():
            fields[name][dialogue.id] = value
    vectors = ["text"] * (4 if layout == "sdt" else 1) + ["audio"] + ["visual"] * (layout != "dialoguernn-meld")
    train, test = ([d.id for d in corpus.dialogues if (d.split == "test") == wanted] for wanted in (False, True))
    ordered = [fields[name] for name in ("ids", "speakers", "labels", *vectors, "words")]
    return (*ordered, train, test, *([None] if one_hot else []))


def write_pickle(export: Export, file: Path, layout: str) -> None:
    with file.open("wb") as stream:
        pickle.dump(pickle_fields(export, layout), stream, protocol=4)
        # Other code reads the first pickle in a file and stops, so the record can follow it.
        rows = {name: export.columns[name] for name in ("dialogue", "id", "file")}
        times = {name: export.columns[name] for name in ("start", "end")}
        pickle.dump(export.record | rows | times | {"present": export.present}, stream, protocol=4)
    absent = [f"{count:,} {name}" for name, count in zip(MODALITIES, (~export.present).sum(0), strict=True) if count]
    if absent:
        export.corpus.notes.append(f"This layout has no masks, so missing vectors are zeros: {', '.join(absent)}.")


def export(task: Task, model: Model | None, file: Path, form: str | None, layout: str | None) -> ExportResult:
    corpus, form = task.corpus, form or FORMATS.get(file.suffix.lower())
    if form not in FORMATS.values():
        raise ErcError("Give --format npz, parquet or pickle, or an output with one of those extensions.")
    if layout not in (None, *LAYOUTS):
        raise ErcError(f"There is no layout {layout!r}. Choose from {', '.join(LAYOUTS)}.")
    require_safe_file(file, corpus.files())
    preset = model.preset if model else task.preset()
    keep_classes(corpus, preset.sections.corpus, preset.sections.corpus.drop_other_labels or form == "pickle")
    counts = task.extract(preset)
    corpus.dialogues = [dialogue for dialogue in corpus.dialogues if dialogue.utterances]
    if not corpus.dialogues:
        raise ErcError("There are no utterances to export.")
    if model:
        reductions = model.checkpoint.reductions
    else:
        wanted = preset.keeping([name for name, choice in preset.choices.items() if choice.reduce_to])
        train = task.only(dialogue for dialogue in corpus.dialogues if dialogue.split in ("train", None))
        reductions = fit_reductions(train.corpus.utterances(), wanted)
        for name in (name for name in wanted.extractors if name not in reductions):
            if any(name in one.vectors for one in corpus.utterances()):
                corpus.notes.append(
                    f"The training split has no {name} to fit a reduction to, so those vectors are whole."
                )
    found = gathered(corpus, preset, reductions, model)
    with replacing(file) as temporary:
        if form == "pickle":
            two = (
                all(len({one.speaker for one in d.utterances}) <= 2 for d in corpus.dialogues) and corpus.kind != "meld"
            )
            write_pickle(found, temporary, layout or ("dialoguernn" if two else "mmgcn"))
        else:
            (write_npz if form == "npz" else write_parquet)(found, temporary)
    return ExportResult(
        file=file,
        utterances=len(found.present),
        sizes={name: rows.shape[1] for name, rows in found.vectors.items()},
        stages=counts,
        failures=corpus.failures,
        notes=corpus.notes,
    )
