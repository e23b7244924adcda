"""Vectors that need no computing: those in the user's table, and those that came with the input."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePath
from typing import ClassVar

import numpy as np

from erc_pipeline.errors import ErcError, FileError
from erc_pipeline.extractors.base import Vectors
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.inputs.numbers import number
from erc_pipeline.inputs.tables import read_table
from erc_pipeline.records import Corpus
from erc_pipeline.stages.base import Stage, Unit

BLANKS = {"", "na", "n/a", "nan", "none", "null", "--undefined--"}


def read_vectors(file: Path, key: str) -> dict[str, Vectors]:
    found = {}
    table = read_table(file, {key.casefold()}, {key.casefold()})
    for line, row in table.rows:
        name = row.pop(key.casefold())
        try:
            vector = np.array([np.nan if x.casefold() in BLANKS else number(x) for x in row.values()], np.float32)
        except ValueError as error:
            raise FileError(file, f"row {line}: {error}; every column but {key} must hold numbers") from error
        found[name] = vector
    return {PurePath(name).stem: vector for name, vector in found.items()} | found


class GivenStage(Stage):
    reads: ClassVar[tuple[str, ...]] = ("probe", "utterances")

    def __init__(self, modality: str, extractor: Table | Given) -> None:
        self.name = modality  # type: ignore[misc]
        self.extractor = extractor

    def units(self, corpus: Corpus) -> Iterable[Unit]:
        vectors_in = cache(read_vectors)
        for dialogue in corpus.dialogues:
            for utterance in dialogue.utterances:
                if isinstance(self.extractor, Table):
                    file = self.extractor.files.get(dialogue.split or "all") or self.extractor.files.get("all")
                    rows = vectors_in(file, self.extractor.key) if file else {}
                    by_file = rows.get(utterance.file.stem) if utterance.file and utterance.start is None else None
                    vector = rows.get(utterance.id) if by_file is None else by_file
                elif utterance.given is None:
                    raise ErcError(
                        f"This model was trained on the {self.name} vectors of a feature file, "
                        "which cannot be made from this input. Give it a feature file like that one."
                    )
                else:
                    vector = utterance.given.get(self.name)
                if vector is not None and np.isfinite(vector).all():
                    utterance.vectors[self.name] = vector
                    utterance.missing.pop(self.name, None)
                else:
                    utterance.missing[self.name] = "no such vector" if vector is None else "its vector has blanks"
        if len(sizes := {len(one.vectors[self.name]) for one in corpus.utterances() if self.name in one.vectors}) > 1:
            raise ErcError(
                f"The given {self.name} vectors differ in length ({sorted(sizes)}). Give each the same columns."
            )
        return ()
