"""Labels as a manifest that reads back in."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from erc_pipeline.core.records import DIMENSIONS
from erc_pipeline.core.results import LabelledDialogue, LabelledUtterance, Labels
from erc_pipeline.inputs.tables import guarded

Row = dict[str, Any]
BYTE_ORDER_MARK = "\ufeff"  # without it, Excel reads UTF-8 as Windows-1252


def file_cell(file: Path | None, folder: Path | None) -> str | None:
    """Relative where the recording is under the manifest's folder, so that the two can move together."""
    if file is None:
        return None
    whole = Path(os.path.realpath(file.parent), file.name)
    return (
        whole.relative_to(folder.resolve()) if folder and whole.is_relative_to(folder.resolve()) else whole
    ).as_posix()


def input_cells(dialogue: LabelledDialogue, utterance: LabelledUtterance, folder: Path | None) -> Row:
    optional = {
        "split": dialogue.split,
        "audio_channel": utterance.audio_channel,
        "audio_track": utterance.audio_track,
        **{name: file_cell(Path(x), folder) if isinstance(x, str) else x for name, x in utterance.media.items()},
        "text_language": None if utterance.language == "en" else utterance.language,
    }
    return {
        "dialogue": dialogue.id,
        "id": utterance.id,
        "file": file_cell(utterance.file, folder),
        "start": utterance.start,
        "end": utterance.end,
        "speaker": utterance.speaker,
        "text": utterance.text,
        "emotion": utterance.annotation,
    } | {name: value for name, value in optional.items() if value is not None}


def manifest_rows(result: Labels, folder: Path | None) -> tuple[list[str], list[Row]]:
    first = ["dialogue", "id", "file", "start", "end", "speaker", "text", "emotion", "predicted", "confidence"]
    rows = [
        said.extra
        | input_cells(dialogue, said, folder)
        | {"predicted": said.emotion, "confidence": said.confidence, "modalities": "+".join(said.modalities)}
        | {f"p_{label}": chance for label, chance in said.probabilities.items()}
        | {f"predicted_{name}": getattr(said, name) for name in DIMENSIONS}
        | {"predicted_by": said.model}
        for dialogue in result.dialogues
        for said in dialogue.utterances
    ]
    ours = [*first, *(f"p_{label}" for label in result.labels), "modalities", *(f"predicted_{x}" for x in DIMENSIONS)]
    return list(dict.fromkeys([*ours, *(name for row in rows for name in row)])), rows


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for cells in (columns, *([row.get(name) for name in columns] for row in rows)):
        writer.writerow([guarded(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()
