"""Digests of content. They name cache entries, so no path is ever part of a key."""

import json
from pathlib import Path
from typing import Any

import xxhash

ENCODER = json.JSONEncoder(sort_keys=True)


def digest(*parts: Any) -> str:
    """Of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(ENCODER.encode(parts).encode())


def file_digest(file: Path) -> str:
    running = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            running.update(block)
    return running.hexdigest()


def folder_digest(folder: Path, *patterns: str) -> str:
    files = sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})
    return digest([(file.relative_to(folder).as_posix(), file_digest(file)) for file in files])
