"""Vectors for other ERC code: NPZ, Parquet, and the pickle layouts that papers share."""

import json
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import MODALITIES, Corpus, Vectors
from erc_pipeline.core.results import Json
from erc_pipeline.core.windows import speaker_slots
from erc_pipeline.model.batch import SPEAKER_SLOTS

FEATURE_FORMATS = {".npz": "npz", ".parquet": "parquet", ".pkl": "pickle", ".pickle": "pickle"}
LAYOUTS = ("dialoguernn", "cogmen", "corect", "mmgcn", "dialoguernn-meld", "sdt")
SENTIMENTS = {"neutral": 0, "positive": 1, "negative": 2}  # the last field of the layouts for MELD


@dataclass(frozen=True)
class Export:
    corpus: Corpus
    columns: dict[str, Any]  # lists and arrays, with one row an utterance
    vectors: dict[str, Vectors]
    present: np.ndarray
    classes: dict[str, int]  # by each spelling of a label
    record: Json


def write_npz(export: Export, file: Path) -> None:
    names = {f"{name}_names": found for name, found in export.record["feature_names"].items()}
    arrays = export.columns | export.vectors | names | {"present": export.present, "record": json.dumps(export.record)}
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # np.savez cannot name an array "file"
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(values), allow_pickle=False)


def write_parquet(export: Export, file: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    def lists(rows: np.ndarray) -> Any:
        return pyarrow.ListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel())

    columns = {name: pyarrow.array(values, from_pandas=True) for name, values in export.columns.items()}
    columns |= {name: lists(rows) for name, rows in (export.vectors | {"present": export.present}).items()}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata={"erc_pipeline": json.dumps(export.record)}), file)


def usual_layout(corpus: Corpus) -> str:
    many = corpus.kind == "meld" or any(len({row.speaker for row in d.utterances}) > 2 for d in corpus.dialogues)
    return "mmgcn" if many else "dialoguernn"


class PortablePickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """NumPy 2 names a private module in its pickles, which the NumPy 1 of the papers' code cannot import."""
        return (np.ndarray, ((0,),), value.__reduce__()[2]) if isinstance(value, np.ndarray) else NotImplemented


def pickle_fields(export: Export, layout: str) -> tuple[object, ...]:
    corpus, classes = export.corpus, export.classes
    one_hot = layout == "dialoguernn-meld" or (layout in ("mmgcn", "sdt") and corpus.kind != "iemocap")
    fields: dict[str, dict[str, object]] = {}
    row = 0
    for dialogue in corpus.dialogues:
        rows, row = slice(row, row + len(dialogue.utterances)), row + len(dialogue.utterances)
        slots = [slot or 0 for slot in speaker_slots([utterance.speaker for utterance in dialogue.utterances])]
        speakers: Sequence[object]
        if one_hot:
            speakers = np.eye(SPEAKER_SLOTS, dtype=int)[np.minimum(slots, SPEAKER_SLOTS - 1)].tolist()
        elif max(slots) > 1:
            raise ErcError(f"The layout {layout} has two speakers, and {dialogue.id} has more. Use --layout mmgcn.")
        else:
            sexes = [(utterance.speaker or "")[-1:] for utterance in dialogue.utterances]
            speakers = (
                sexes if set(sexes) <= {"M", "F"} and len(set(sexes)) > max(slots) else ["MF"[slot] for slot in slots]
            )
        values = {
            "ids": export.columns["id"][rows],
            "speakers": speakers,
            "labels": [classes.get(utterance.emotion or "", -1) for utterance in dialogue.utterances],
            "sentiment": [SENTIMENTS.get(x.sentiment or "", -1) for x in dialogue.utterances],
            "words": export.columns["words"][rows],
        } | {name: list(export.vectors[name][rows]) for name in MODALITIES}
        for name, value in values.items():
            fields.setdefault(name, {})[dialogue.id] = value
    vectors = ["text"] * (4 if layout == "sdt" else 1) + ["audio"] + ["visual"] * (layout != "dialoguernn-meld")
    train, test = ([d.id for d in corpus.dialogues if (d.split == "test") == wanted] for wanted in (False, True))
    ordered = [fields[name] for name in ("ids", "speakers", "labels", *vectors, "words")]
    return (*ordered, train, test, *([fields["sentiment"]] if one_hot else []))


def write_pickle(export: Export, file: Path, layout: str) -> None:
    with file.open("wb") as stream:
        PortablePickler(stream, 4).dump(pickle_fields(export, layout))
        # Other code reads the first pickle in a file and stops, so the record can follow it.
        rows = {name: export.columns[name] for name in ("dialogue", "id", "file")}
        times = {name: export.columns[name] for name in ("start", "end")}
        PortablePickler(stream, 4).dump(export.record | rows | times | {"present": export.present})
    absent = [f"{count:,} {name}" for name, count in zip(MODALITIES, (~export.present).sum(0), strict=True) if count]
    if absent:
        export.corpus.notes.append(f"This layout has no masks, so missing vectors are zeros: {', '.join(absent)}.")
