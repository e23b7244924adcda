"""Labels as a manifest that reads back in, and as a summary by speaker."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from erc_pipeline.inputs.tables import guarded
from erc_pipeline.results import LabelledDialogue, LabelledUtterance, LabelResult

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


def input_cells(dialogue: LabelledDialogue, one: LabelledUtterance, folder: Path | None) -> Row:
    optional = {
        "split": dialogue.split,
        "audio_channel": one.audio_channel,
        "text_language": None if one.language == "en" else one.language,
    }
    return {
        "dialogue": dialogue.id,
        "id": one.id,
        "file": file_cell(one.file, folder),
        "start": one.start,
        "end": one.end,
        "speaker": one.speaker,
        "text": one.text,
        "emotion": one.annotation,
    } | {name: value for name, value in optional.items() if value is not None}


def manifest_rows(result: LabelResult, folder: Path | None) -> tuple[list[str], list[Row]]:
    first = ["dialogue", "id", "file", "start", "end", "speaker", "text", "emotion", "predicted", "confidence"]
    rows = [
        one.extra
        | input_cells(dialogue, one, folder)
        | {"predicted": one.emotion, "confidence": one.confidence, "modalities": "+".join(one.modalities)}
        | {f"p_{label}": chance for label, chance in one.probabilities.items()}
        for dialogue in result.dialogues
        for one in dialogue.utterances
    ]
    ours = [*first, *(f"p_{label}" for label in result.labels), "modalities"]
    return list(dict.fromkeys([*ours, *(name for row in rows for name in row)])), rows


def speaker_rows(result: LabelResult) -> tuple[list[str], list[Row]]:
    rows = []
    for dialogue in result.dialogues:
        by_speaker: dict[str | None, list[LabelledUtterance]] = {}
        for one in dialogue.utterances:
            by_speaker.setdefault(one.speaker, []).append(one)
        for speaker, said in by_speaker.items():
            timed = [one.end - one.start for one in said if one.start is not None and one.end is not None]
            answered = [one for one in said if one.emotion]
            row: Row = {"dialogue": dialogue.id, "speaker": speaker, "utterances": len(said), "labelled": len(answered)}
            row["seconds"] = round(sum(timed), 3) if timed else None
            for label in result.labels if answered else ():
                row[f"share_{label}"] = round(sum(one.emotion == label for one in answered) / len(answered), 6)
                row[f"mean_p_{label}"] = round(sum(one.probabilities[label] for one in answered) / len(answered), 6)
            rows.append(row)
    measures = [f"{measure}_{label}" for measure in ("share", "mean_p") for label in result.labels]
    return ["dialogue", "speaker", "utterances", "labelled", "seconds", *measures], rows


def csv_text(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for cells in (columns, *([row.get(name) for name in columns] for row in rows)):
        writer.writerow([guarded(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()
