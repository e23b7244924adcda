"""Nothing of the user's is overwritten."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from erc_pipeline.core.atomic import replacing
from erc_pipeline.core.errors import FileError
from erc_pipeline.core.ledger import Ledger


def require_writable(path: Path) -> None:
    above = next(folder for folder in path.absolute().parents if folder.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise FileError(path, f"cannot be written, since {above} is not a folder that you can write to")


@dataclass(frozen=True)
class Guard:
    cache: Path  # holds the ledger where the user's own folder cannot be written
    inputs: Collection[Path] = ()  # never replaced, even by force
    force: bool = False

    def check(self, file: Path) -> None:
        require_writable(file)
        if not file.exists():
            return
        if not file.is_file():
            raise FileError(file, "is not an ordinary file; give the name of a file to write")
        if any(read.exists() and file.samefile(read) for read in self.inputs):
            raise FileError(file, "is one of the inputs, and would be overwritten; choose another output")
        if not self.force and file.stat().st_size and Ledger(self.cache).history(file) != "unchanged":
            raise FileError(
                file, "is not an unchanged output of erc-pipeline; choose another, or replace it with --force"
            )

    def check_folder(self, folder: Path, *marks: str) -> None:
        """A folder is ours if it is new, is empty, or holds one of `marks`."""
        require_writable(folder / marks[0])
        foreign = folder.exists() and any(folder.iterdir()) and not any((folder / mark).exists() for mark in marks)
        if foreign and not self.force:
            raise FileError(folder, "holds files that erc-pipeline did not write; choose a new folder, or give --force")

    @contextmanager
    def writing(self, file: Path) -> Iterator[Path]:
        self.check(file)  # again, since a person may have saved it during the run
        with replacing(file.resolve() if file.is_symlink() else file) as temporary:
            yield temporary
        Ledger(self.cache).record(file)

    def write(self, file: Path, data: bytes) -> None:
        with self.writing(file) as temporary:
            temporary.write_bytes(data)
