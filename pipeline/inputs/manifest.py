"""A manifest: one row an utterance."""

import os
import re
import unicodedata
from itertools import pairwise
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import DIMENSIONS, AudioSource, Dialogue, Utterance, VideoSource
from erc_pipeline.core.text_files import tidy
from erc_pipeline.inputs.numbers import number, seconds
from erc_pipeline.inputs.tables import Line, Table
from erc_pipeline.inputs.transcripts.timed_text import language_code

NEEDED = {"file", "text"}
COLUMNS = NEEDED | {"id", "speaker", "emotion", "dialogue", "start", "end", "split", "text_language"}
COLUMNS |= {"audio_channel", "audio_track", "audio_file", "audio_start", "audio_end", "video_left", "video_right"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test", "": None} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation"), "dev"
)


def is_model_output(name: str, table: Table) -> bool:
    """What an earlier run wrote is not passed through, and is never a label."""
    outputs = {
        "predicted",
        "predicted_by",
        "confidence",
        "modalities",
        *(f"predicted_{dimension}" for dimension in DIMENSIONS),
    }
    return "predicted" in table.names and (name in outputs or name.startswith("p_"))


def is_total(row: dict[str, str]) -> bool:
    first, *numbers = [cell for cell in row.values() if cell] or [""]
    return bool(re.fullmatch("(grand )?totals?:?|sum", first, re.I)) and not re.search(r"[^\d.,:]", "".join(numbers))


def media_path(manifest: Path, cell: str) -> Path:
    if cell.isascii() and "\\" not in cell and not cell.startswith("~"):
        return manifest.parent / cell
    spellings = [unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD")]
    paths = [manifest.parent / os.path.expanduser(name) for name in (cell, *spellings)]  # noqa: PTH111
    return next(filter(os.path.exists, paths), paths[1])


def attach_media(utterance: Utterance, manifest: Path, row: dict[str, str]) -> None:
    channel, track = (number(row[name]) if row.get(name) else None for name in ("audio_channel", "audio_track"))
    left, right = number(row.get("video_left") or "0"), number(row.get("video_right") or "1")
    if channel is not None and (channel < 0 or channel % 1):
        raise ValueError("audio_channel must be a whole number, counted from 0")
    if track is not None and (track < 1 or track % 1):
        raise ValueError("audio_track must be a whole number, counted from 1")
    if not 0 <= left < right <= 1:
        raise ValueError("video_left and video_right must be shares of the picture's width, such as 0.5 and 1")
    if row.get("file"):
        file = media_path(manifest, row["file"])
        utterance.video = VideoSource(file, utterance.start, utterance.end, (left, right))
        utterance.audio = AudioSource(file, utterance.start, utterance.end)
    if row.get("audio_file"):
        start, end = (seconds(row[name]) if row.get(name) else None for name in ("audio_start", "audio_end"))
        utterance.audio = AudioSource(media_path(manifest, row["audio_file"]), start, end)
    if utterance.audio:
        side, index = None if channel is None else int(channel), None if track is None else int(track) - 1
        utterance.audio = utterance.audio._replace(channel=side, track=index)


def fill_down(table: Table) -> None:
    """A spreadsheet's user writes a dialogue's name, its split and its recording on its first row only."""
    for (before, above), (line, row) in pairwise(table.rows):
        continues = all(row.get(name, "") in ("", above.get(name)) for name in ("dialogue", "split"))
        if line.sheet == before.sheet and above.get("dialogue") and continues:
            shared = ("dialogue", "split", *(["file"] if row.get("start") and not row["dialogue"] else []))
            row |= {name: row[name] or above[name] for name in shared if name in row}


def read_row(manifest: Path, line: Line, row: dict[str, str]) -> Utterance:
    utterance = Utterance(
        row.get("id", ""),
        text=tidy(row.get("text", "")) or None,
        speaker=tidy(row.get("speaker", "")) or None,
        emotion=tidy(row.get("emotion", "")) or None,
        start=seconds(row["start"]) if row.get("start") else None,
        end=seconds(row["end"]) if row.get("end") else None,
        language=language_code(row.get("text_language")),
        place=f"{manifest}, row {line}",
    )
    if utterance.start is not None and utterance.end is not None and utterance.end < utterance.start:
        raise ValueError(f"it ends ({row['end']}) before it starts ({row['start']})")
    if row.get("split", "").casefold() not in SPLIT_NAMES:
        raise ValueError(f"the split {row['split']!r} is not train, dev or test")
    attach_media(utterance, manifest, row)
    return utterance


def read_manifest(manifest: Path, table: Table) -> list[Dialogue]:
    extras = [name for name in table.names if name not in COLUMNS and not is_model_output(name, table)]
    dialogues: dict[object, Dialogue] = {}
    fill_down(table)
    for line, row in table.rows:
        try:
            utterance = read_row(manifest, line, row)
        except ValueError as error:
            raise FileError(manifest, f"row {line}: {error}") from error
        utterance.extra = {table.names[name]: row[name] for name in extras}
        split = SPLIT_NAMES[row.get("split", "").casefold()] or SPLIT_NAMES.get(line.sheet.casefold())
        name = tidy(row.get("dialogue", "")) or ("" if utterance.file else line.sheet)
        # Corpora often number their dialogues afresh in each split.
        key = (split, name or utterance.file)
        dialogue = dialogues.setdefault(key, Dialogue(name or (utterance.file or manifest).stem, split=split))
        utterance.id = utterance.id or str(len(dialogue.utterances))
        dialogue.utterances.append(utterance)
    if not dialogues:
        raise FileError(manifest, "has a header and no rows")
    if is_total(table.rows[-1][1]):
        raise FileError(manifest, f"row {table.rows[-1][0]} looks like a total, not an utterance; delete it")
    for dialogue in dialogues.values():
        # Times in different files are on different clocks.
        if len({said.file for said in dialogue.utterances}) == 1 and None not in (u.start for u in dialogue.utterances):
            dialogue.utterances.sort(key=lambda said: said.start or 0)
    return list(dialogues.values())
