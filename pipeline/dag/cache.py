"""Immutable results on disk, named by what they were computed from."""

import json
import os
import tempfile
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG
from typing import Any

import numpy as np
import xxhash
from safetensors.numpy import load, save

from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.hashing import file_digest
from erc_pipeline.core.ledger import user_folder
from erc_pipeline.core.records import MemoryFile

FORMAT = "erc-v1"
INFO, CHECKSUM_BYTES = "~info", 16  # safetensors puts wider types first and then goes by name, so this comes last
SETTLED_NANOSECONDS = 50_000_000  # a file changed more recently could change again within one tick of its clock
ABANDONED_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Entry:
    info: Any = None  # anything that JSON can hold
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def checksum(key: str, data: bytes) -> bytes:
    """Of all but an entry's last bytes, where the checksum itself lies."""
    return xxhash.xxh3_128_digest(key.encode() + data[:-CHECKSUM_BYTES])


class Cache:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or os.environ.get("ERC_PIPELINE_CACHE") or user_folder()).expanduser().absolute()
        self.named = folder
        self.root = self.folder / FORMAT

    def path(self, stage: str, key: str) -> str:
        return f"{self.root}/{stage}/{key[:2]}/{key}.safetensors"

    def get(self, stage: str, key: str) -> Entry | None:
        """None for an entry that is absent or damaged."""
        try:
            with open(self.path(stage, key), "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles a rerun)
                data = file.read()
        except OSError:
            return None
        if data[-CHECKSUM_BYTES:] != checksum(key, data):
            return None
        arrays = load(data)
        return Entry(json.loads(arrays.pop(INFO).tobytes()[:-CHECKSUM_BYTES].decode()), arrays)

    def put(self, stage: str, key: str, entry: Entry) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in entry.arrays.items()}
        data = save(arrays | {INFO: np.frombuffer(json.dumps(entry.info).encode() + bytes(CHECKSUM_BYTES), np.uint8)})
        data = data[:-CHECKSUM_BYTES] + checksum(key, data)
        try:
            self.create()
            write_atomically(Path(self.path(stage, key)), data, 0o600 if self.is_private() else 0o666)
        except (OSError, FileError) as error:
            cause = error.reason if isinstance(error, FileError) else f"cannot be written ({error.strerror})"
            raise ErcError(
                f"The cache at {self.folder} {cause}. "
                "Make room, or choose another folder with --cache. The next run goes on from here."
            ) from error

    def create(self) -> None:
        """For its owner alone, since it holds transcripts."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.root.mkdir(0o700, exist_ok=True)

    @contextmanager
    def work_folder(self) -> Iterator[Path]:
        """For the files of work in progress, which a killed run resumes from."""
        self.create()
        yield self.root

    def is_private(self) -> bool:
        """It is, until its owner opens the root folder to a group."""
        return not self.root.stat().st_mode & 0o077

    def content(self, file: Path) -> str:
        """A file's digest, remembered by inode, size and times so that a rerun does not read every video."""
        if isinstance(file, MemoryFile):
            return xxhash.xxh3_128_hexdigest(file.data)
        try:
            status = file.stat()
            if not S_ISREG(status.st_mode):
                raise FileError(file, "not an ordinary file")
            identity = f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            key = xxhash.xxh3_128_hexdigest(identity.encode())
            if known := self.get("digests", key):
                return str(known.info)
            # Some file systems keep whole seconds, or even two.
            wait = SETTLED_NANOSECONDS if status.st_ctime_ns % 10**9 else 3 * 10**9
            settled = time.time_ns() - status.st_ctime_ns > wait
            found = file_digest(file)
        except FileNotFoundError as error:
            raise FileError(file, "no such file; check the path") from error
        except OSError as error:
            raise FileError(file, f"cannot be read ({error.strerror})") from error
        if settled:
            self.put("digests", key, Entry(found))
        return found

    def files(self) -> Iterator[tuple[str, str, os.stat_result]]:
        """Stage, path and status of everything stored."""
        for folder, _, names in os.walk(self.root):
            stage = folder.removeprefix(str(self.root)).strip(os.sep).partition(os.sep)[0]
            for name in names:
                path = f"{folder}{os.sep}{name}"
                try:
                    yield stage, path, os.stat(path)  # noqa: PTH116
                except FileNotFoundError:  # another run has renamed it
                    continue

    def usage(self) -> dict[str, dict[str, int]]:
        stages: dict[str, dict[str, int]] = {}
        for stage, _, status in self.files():
            totals = stages.setdefault(stage, {"entries": 0, "bytes": 0})
            totals["entries"] += 1
            totals["bytes"] += status.st_size
        return dict(sorted(stages.items()))

    def prune(self, days: float | None = None, size: float | None = None, stage: str | None = None) -> tuple[int, int]:
        """Remove what is older than `days`, then the oldest until `size` bytes remain. Return entries and bytes."""
        stored = sorted((s.st_mtime, s.st_size, path) for name, path, s in self.files() if stage in (None, name))
        remaining, removed, freed = sum(length for _, length, _ in stored), 0, 0
        for written, length, path in stored:
            age = time.time() - written
            if ".partial" in Path(path).name:
                unwanted = age > ABANDONED_SECONDS
            else:
                too_old, too_much = days is not None and age > days * 86_400, size is not None and remaining > size
                unwanted = too_old or too_much or (days is None and size is None)
            if unwanted:
                Path(path).unlink(missing_ok=True)
                remaining, removed, freed = remaining - length, removed + 1, freed + length
        return removed, freed


class MemoryCache(Cache):
    """Writes nothing to disk. With a limit, it keeps only the entries that were used last."""

    def __init__(self, limit: float = float("inf")) -> None:
        super().__init__()
        self.limit = limit
        self.entries: OrderedDict[tuple[str, str], Entry] = OrderedDict()

    def get(self, stage: str, key: str) -> Entry | None:
        if entry := self.entries.get((stage, key)):
            self.entries.move_to_end((stage, key))
        return entry

    def put(self, stage: str, key: str, entry: Entry) -> None:
        self.entries[stage, key] = entry
        if len(self.entries) > self.limit:
            self.entries.popitem(last=False)

    @contextmanager
    def work_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
