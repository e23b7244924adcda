"""Digests of content. They name cache entries, so no path is ever part of a key."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import xxhash

ENCODER = json.JSONEncoder(sort_keys=True)
# The versions that the first release's keys took for granted. A key names one only once it differs.
IMPLIED = {"Extractor": 1, "VisualExtractor": 2, "WhisperLayers": 2, "opensmile": "2.6.0", "yuface": "2023.5.1"}


def digest(*parts: object) -> str:
    """Of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(ENCODER.encode(parts).encode())


@cache
def library_version(distribution: str) -> dict[str, object]:
    from importlib.metadata import version

    return {distribution: version(distribution)}


def with_versions(settings: list[object], versions: Mapping[str, object]) -> list[object]:
    changed = {name: version for name, version in versions.items() if IMPLIED.get(name) != version}
    return [*settings, changed] if changed else settings


def file_digest(file: Path) -> str:
    running = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            running.update(block)
    return running.hexdigest()


def folder_digest(folder: Path, *patterns: str) -> str:
    files = sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})
    return digest([(file.relative_to(folder).as_posix(), file_digest(file)) for file in files])
