"""The user's own cache folder, and its record of the outputs that were written. It holds digests and no text."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from erc_pipeline.core.hashing import digest, file_digest


def user_folder() -> Path:
    return user_cache_path("erc-pipeline", appauthor=False)


def first_writable(folders: Sequence[Path]) -> Path:
    """Made if need be, for its owner alone. If none can be written, the last."""
    for folder in folders:
        with suppress(OSError):
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
        if os.access(folder, os.W_OK):
            break
    return folder


class Ledger:
    """Two empty files for each output: one named for its content, which may move, and one for its place."""

    def __init__(self, *spare_folders: Path) -> None:
        self.folders = [folder / "written" for folder in (user_folder(), *spare_folders)]

    def record(self, file: Path) -> None:
        with suppress(OSError):  # unrecorded, the file is only harder to overwrite
            for name in (file_digest(file), digest(str(file.resolve()))):
                (first_writable(self.folders) / name).touch()

    def history(self, file: Path) -> Literal["unchanged", "edited", "unknown"]:
        def has(name: str) -> bool:
            return any(os.access(folder / name, os.F_OK) for folder in self.folders)

        return "unchanged" if has(file_digest(file)) else "edited" if has(digest(str(file.resolve()))) else "unknown"
