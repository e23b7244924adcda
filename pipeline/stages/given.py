"""Vectors that need no computing: those in the user's table, and those that came with the input."""

from functools import cache
from pathlib import Path, PurePath

import numpy as np

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.records import Corpus, Missing, Utterance, Vectors
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.inputs.numbers import number
from erc_pipeline.inputs.tables import read_table
from erc_pipeline.stages.base import VectorResult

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


def table_vectors(corpus: Corpus, table: Table) -> dict[Utterance, Vectors | None]:
    vectors_in, found = cache(read_vectors), {}
    for dialogue in corpus.dialogues:
        file = table.files.get(dialogue.split or "all") or table.files.get("all")
        rows = vectors_in(file, table.key) if file else {}
        for utterance in dialogue.utterances:
            whole_file = utterance.file.stem if utterance.file and utterance.start is None else None
            found[utterance] = rows.get(whole_file if whole_file and whole_file in rows else utterance.id)
    return found


def given_vectors(corpus: Corpus, modality: str, extractor: Table | Given) -> VectorResult:
    if isinstance(extractor, Table):
        found = table_vectors(corpus, extractor)
    elif any(row.given is None for row in corpus.utterances()):
        raise ErcError(
            f"This model was trained on the {modality} vectors of a feature file, "
            "which cannot be made from this input. Give it a feature file like that one."
        )
    else:
        found = {row: (row.given or {}).get(modality) for row in corpus.utterances()}
    if len(sizes := {len(vector) for vector in found.values() if vector is not None}) > 1:
        raise ErcError(f"The given {modality} vectors differ in length ({sorted(sizes)}). Give each the same columns.")
    absent, blank = Missing("no such vector"), Missing("its vector has blanks")
    return {row: absent if x is None else x if np.isfinite(x).all() else blank for row, x in found.items()}
