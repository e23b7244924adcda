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


def read_vectors(file: Path, key: str) -> dict[str, list[Vectors]]:
    """The rows that each name could mean: those that have it, or else those that have it with a folder or suffix."""
    by_name: dict[str, list[Vectors]] = {}
    by_stem: dict[str, list[Vectors]] = {}
    for line, row in read_table(file, {key.casefold()}, {key.casefold()}).rows:
        name = row.pop(key.casefold())
        try:
            vector = np.array([np.nan if x.casefold() in BLANKS else number(x) for x in row.values()], np.float32)
        except ValueError as error:
            raise FileError(file, f"row {line}: {error}; every column but {key} must hold numbers") from error
        by_name.setdefault(name, []).append(vector)
        by_stem.setdefault(PurePath(name).stem, []).append(vector)
    return by_stem | by_name


def table_vectors(corpus: Corpus, table: Table) -> dict[Utterance, Vectors | None]:
    """Names are checked over all the input, since a clash may lie in another split or shard."""
    vectors_in, found = cache(read_vectors), dict[Utterance, Vectors]()
    owners: dict[int, Utterance] = {}
    for dialogue in corpus.as_read:
        file = table.files.get(dialogue.split or "all") or table.files.get("all")
        rows = vectors_in(file, table.key) if file else {}
        for utterance in dialogue.utterances:
            clip = utterance.file if utterance.start is None else None
            names = (clip.name, clip.stem, utterance.id) if clip else (utterance.id,)
            if file and (name := next(filter(rows.__contains__, names), None)):
                vector, *others = rows[name]
                owner = owners.setdefault(id(vector), utterance)
                if others or not (owner is utterance or (clip and owner.file == clip)):
                    clash = (
                        f"is in {len(others) + 1} rows" if others else f"fits both {owner.place} and {utterance.place}"
                    )
                    raise FileError(file, f"the key {name!r} is ambiguous: it {clash}; give each utterance its own id")
                found[utterance] = vector
    return {utterance: found.get(utterance) for utterance in corpus.utterances()}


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
