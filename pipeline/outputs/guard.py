"""Nothing of the user's is overwritten."""

import os
from collections.abc import Collection
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.inputs.tables import TABLE_SUFFIXES, read_table


def holds_labels(file: Path) -> bool:
    try:
        rows = read_table(file, {"emotion"}, {"emotion"}).rows if file.suffix.lower() in TABLE_SUFFIXES else []
    except FileError as error:
        return "no header row" not in error.reason  # a table that we cannot read may well hold some
    return any(row["emotion"] for _, row in rows)


def require_writable(path: Path) -> None:
    above = next(folder for folder in path.absolute().parents if folder.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise FileError(path, f"cannot be written, since {above} is not a folder that you can write to")


def require_safe_file(file: Path, inputs: Collection[Path]) -> None:
    require_writable(file)
    if not file.exists():
        return
    if not file.is_file():
        raise FileError(file, "is not an ordinary file; give the name of a file to write")
    if any(read.exists() and file.samefile(read) for read in inputs):
        raise FileError(file, "is one of the inputs, and would be overwritten; choose another output")
    if holds_labels(file):
        raise FileError(file, "holds a person's labels, which would be overwritten; choose another output")


def require_own_folder(folder: Path, *marks: str) -> None:
    """A folder is ours if it is new, is empty, or holds one of `marks`."""
    require_writable(folder / marks[0])
    if folder.exists() and any(folder.iterdir()) and not any((folder / mark).exists() for mark in marks):
        raise FileError(folder, "holds files that erc-pipeline did not write; choose a new or empty folder")
