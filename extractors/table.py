"""Vectors that the user already has, in a table with a row for each utterance."""

from pathlib import Path

from erc_pipeline.extractors.base import Extractor


class Table(Extractor):
    """The `key` column holds an utterance's id or its file's name. Every other column is a feature."""

    key: str
    files: dict[str, Path]  # by split; "all" serves every split


class Given(Extractor):
    """The vectors inside the input itself, which a shared feature file has."""
