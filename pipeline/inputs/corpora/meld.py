"""MELD (Poria et al. 2019): a table for each split, and a folder of clips for each."""

import os
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import SPLITS, ClipChoice, Corpus, Dialogue, Utterance
from erc_pipeline.core.text_files import tidy
from erc_pipeline.inputs.numbers import seconds
from erc_pipeline.inputs.tables import Table, read_table

LABELS = ["neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger"]
COLUMNS = {"utterance", "speaker", "emotion", "dialogue_id", "utterance_id"}
CLIP_FOLDERS = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}
TWIN = "final_videos_test"
LONGEST_CLIP = 60.0  # seconds; a few damaged ones run on for minutes


def below(root: Path, name: str) -> list[Path]:
    """An unpacked download keeps things at different depths. Clip folders are too large to search."""
    found, level = [], [root]
    for _ in range(3):
        found += [folder / name for folder in level if (folder / name).exists()]
        level = [
            Path(entry)
            for folder in level
            if os.access(folder, os.R_OK)
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name)
            if entry.is_dir() and not entry.name.startswith((".", "__")) and entry.name not in CLIP_FOLDERS.values()
        ]
    return found


def meld_tables(root: Path) -> list[Path]:
    return [found[0] for split in SPLITS if (found := below(root, f"{split}_sent_emo.csv"))]


def clips_of(root: Path, split: str | None) -> dict[str, Path]:
    """Names restart in each split, so only the split's own folder is looked in."""
    folders = below(root, CLIP_FOLDERS[split])[:1] if split else []
    return {name: Path(at, name) for folder in folders for at, _, names in os.walk(folder) for name in names}


def attach_clip(utterance: Utterance, row: dict[str, str], clips: dict[str, Path]) -> None:
    files = tuple(clips[name] for name in (f"{utterance.id}.mp4", f"{TWIN}{utterance.id}.mp4") if name in clips)
    if not files:
        utterance.mask_media("no clip")
        return
    utterance.use_media(files[0])
    # The table's times are positions in the episode; only their difference says anything of the clip.
    length = seconds(row.get("endtime") or "0") - seconds(row.get("starttime") or "0")
    utterance.clips = ClipChoice(files, length, LONGEST_CLIP)


def read_meld_table(file: Path, table: Table, root: Path, corpus: Corpus) -> list[Dialogue]:
    split = next((split for split in SPLITS if file.name.casefold().startswith(split)), None)
    clips = clips_of(root, split)
    numbered: dict[int, list[tuple[int, Utterance]]] = {}
    for line, row in table.rows:
        try:
            dialogue, position = int(row["dialogue_id"]), int(row["utterance_id"])
            utterance = Utterance(
                f"dia{dialogue}_utt{position}",
                tidy(row["utterance"]),
                tidy(row["speaker"]) or None,
                row["emotion"] or None,
            )
            attach_clip(utterance, row, clips)
        except ValueError as error:
            raise FileError(file, f"row {line}: {error}") from error
        utterance.place, utterance.sentiment = f"{file}, row {line}", row.get("sentiment", "").casefold()
        numbered.setdefault(dialogue, []).append((position, utterance))
    corpus.labels, corpus.kind = LABELS, "meld"
    corpus.inputs.add(file)
    prefix = f"{split}_" if split else ""
    return [
        Dialogue(f"{prefix}dia{number}", [said for _, said in sorted(rows, key=lambda row: row[0])], split)
        for number, rows in sorted(numbered.items())
    ]


def read_meld(root: Path, corpus: Corpus) -> list[Dialogue]:
    dialogues = []
    for file in meld_tables(root):
        table = read_table(file, COLUMNS, {"utterance"})
        if lacking := COLUMNS - table.names.keys():
            raise FileError(file, f"is not a MELD table: it lacks {', '.join(sorted(lacking))}")
        dialogues += read_meld_table(file, table, root, corpus)
    return dialogues
