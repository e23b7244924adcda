"""The user's own cache folder, and its record of the outputs that were written. It holds digests and no text."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from erc_pipeline.core.hashing import digest, file_digest


def user_folder() -> Path:
    return user_cache_path("erc-pipeline", appauthor=False)


def marks(file: Path) -> tuple[Path, Path]:
    """One for the file's content, which follows it when it is moved, and one for its place."""
    folder = user_folder() / "written"
    return folder / file_digest(file), folder / digest(str(file.resolve()))


def record(file: Path) -> None:
    with suppress(OSError):  # unrecorded, the file is only harder to overwrite
        user_folder().mkdir(0o700, parents=True, exist_ok=True)
        for mark in marks(file):
            mark.parent.mkdir(exist_ok=True)
            mark.touch()


def history(file: Path) -> Literal["unchanged", "edited", "unknown"]:
    content, place = map(os.path.exists, marks(file))
    return "unchanged" if content else "edited" if place else "unknown"
