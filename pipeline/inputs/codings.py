"""The labels that several coders gave, and which of their rows are the same utterance."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.inputs.manifest import COLUMNS, read_manifest
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.tables import TABLE_SUFFIXES, read_table

SUFFIXES = (*TABLE_SUFFIXES, ".eaf", ".textgrid")
LEAST_OVERLAP = 0.5  # of two spans' union


@dataclass
class Coding:
    """One coder's file, or folder of files."""

    path: Path
    dialogues: dict[str, Dialogue] = field(default_factory=dict)  # by `dialogue_key`
    predicted: dict[Utterance, str] = field(default_factory=dict)  # the model's labels, where a table has them
    files: dict[str, Path] = field(default_factory=dict)  # of each dialogue
    has_ids: bool = True
    names_dialogues: bool = True  # otherwise its one dialogue is only called after the file


@dataclass
class Unit:
    """One utterance, with each coding's row for it."""

    dialogue: Dialogue
    rows: dict[int, Utterance]

    @property
    def first(self) -> Utterance:
        return next(iter(self.rows.values()))


def dialogue_key(name: str) -> str:
    """The same for a dialogue's name and for the name of a file that was written for it."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def read_coded_table(file: Path, coding: Coding) -> list[Dialogue]:
    table = read_table(file, {*COLUMNS, "predicted"}, {"emotion", "predicted"})
    dialogues = read_manifest(file, table)
    # The reader takes no label from `predicted`, so read the rows again with that column as their `emotion`.
    answers = [(line, row | {"emotion": row.get("predicted", "")}) for line, row in table.rows]
    for ours, models in zip(dialogues, read_manifest(file, replace(table, rows=answers)), strict=True):
        coding.predicted |= {a: b.emotion for a, b in zip(ours.utterances, models.utterances, strict=True) if b.emotion}
    coding.has_ids &= all(row.get("id") for _, row in table.rows)
    return dialogues


def read_coding(path: Path) -> Coding:
    if not path.exists():
        raise FileError(path, "no such file or folder; check the path")
    inside = (file for file in sorted(path.rglob("*")) if not file.name.startswith((".", "~$")))
    files = [file for file in (inside if path.is_dir() else [path]) if file.suffix.lower() in SUFFIXES]
    if not files:
        raise FileError(path, "is no manifest, ELAN file or TextGrid, and holds none")
    coding = Coding(path)
    for file in files:
        if file.suffix.lower() in TABLE_SUFFIXES:
            dialogues = read_coded_table(file, coding)
        else:
            corpus = read_inputs([file])
            corpus.require_something()
            dialogues, coding.has_ids = corpus.dialogues, False
        for dialogue in dialogues:
            key = dialogue_key(dialogue.id)
            if coding.files.get(key) == file:  # corpora number their dialogues afresh in each split
                key = f"{key} {dialogue.split} {dialogue.id}"
            if key in coding.files:
                raise FileError(file, f"codes the dialogue {dialogue.id}, as {coding.files[key]} does; keep the newer")
            coding.dialogues[key], coding.files[key] = dialogue, file
    coding.names_dialogues = [dialogue.id for dialogue in coding.dialogues.values()] != [path.stem]
    return coding


def on_one_clock(units: Sequence[Unit]) -> bool:
    timed = all(unit.first.start is not None and unit.first.end is not None for unit in units)
    return timed and len({(unit.dialogue, unit.first.file) for unit in units}) == 1


def span(unit: Unit) -> tuple[float, float]:
    """A little wider, so that an instant overlaps itself."""
    return (unit.first.start or 0) - 0.01, (unit.first.end or 0) + 0.01


def pairs_by_time(known: Sequence[Unit], new: Sequence[Unit]) -> dict[int, int]:
    """The best overlaps first. The speaker and the words decide between people who talk at once."""
    middles = sorted((sum(span(unit)) / 2, index) for index, unit in enumerate(known))
    candidates = []
    for index, unit in enumerate(new):
        start, end = span(unit)
        for _, other in middles[bisect_left(middles, (start, 0)) : bisect_right(middles, (end, len(known)))]:
            (other_start, other_end), a, b = span(known[other]), known[other].first, unit.first
            overlap = (min(end, other_end) - max(start, other_start)) / (max(end, other_end) - min(start, other_start))
            if overlap >= LEAST_OVERLAP:
                candidates.append((-overlap - (a.speaker == b.speaker) / 4 - (a.text == b.text) / 2, index, other))
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, index, other in sorted(candidates):
        if index not in pairs and other not in taken:
            pairs[index] = other
            taken.add(other)
    return pairs


def other_words(a: Utterance, b: Utterance) -> bool:
    return bool(a.text and b.text and a.text != b.text and SequenceMatcher(None, a.text, b.text).ratio() < 0.6)


def pair_rows(known: Sequence[Unit], new: Sequence[Unit], by_id: bool, path: Path) -> dict[int, int]:
    """For each of the `new` that has one, its twin among the `known`."""
    if on_one_clock(known) and on_one_clock(new):
        return pairs_by_time(known, new)
    ids, new_ids = ({unit.first.id: index for index, unit in enumerate(units)} for units in (known, new))
    if by_id and len(ids) == len(known) and len(new_ids) == len(new):
        pairs = {index: ids[name] for name, index in new_ids.items() if name in ids}
    elif len(known) == len(new):
        pairs = {index: index for index in range(len(new))}
    else:
        counts = f"{len(new):,} rows of {new[0].dialogue.id} where an earlier file has {len(known):,}"
        raise FileError(path, f"has {counts}; to match them, give both files times, or an `id` for each row")
    if sum(other_words(new[index].first, known[other].first) for index, other in pairs.items()) > len(pairs) / 2:
        raise FileError(path, f"its rows of {new[0].dialogue.id} have other words than an earlier file's; sort them")
    return pairs


def matched(codings: Sequence[Coding]) -> list[Unit]:
    """By dialogue and times, else by id, else by order. A file that names no dialogue is matched as a whole."""
    everywhere = set.intersection(*(set(coding.dialogues) for coding in codings))
    as_whole = not everywhere and not all(coding.names_dialogues for coding in codings)
    units: dict[str, list[Unit]] = {}
    for number, coding in enumerate(codings):
        own: dict[str, list[Unit]] = {}
        for key, dialogue in coding.dialogues.items():
            own.setdefault("" if as_whole else key, []).extend(Unit(dialogue, {number: x}) for x in dialogue.utterances)
        if units and not units.keys() & own.keys():
            theirs, others = (next(iter(each.dialogues.values())).id for each in (coding, codings[0]))
            raise ErcError(f"{coding.path} shares no dialogue with {codings[0].path}: it has {theirs}, not {others}.")
        by_id = all(each.has_ids for each in codings[: number + 1])
        for key, new in own.items():
            known = units.setdefault(key, [])
            pairs = pair_rows(known, new, by_id, coding.files.get(key, coding.path)) if known else {}
            for index, other in pairs.items():
                known[other].rows |= new[index].rows
            known += [unit for index, unit in enumerate(new) if index not in pairs]
    return [unit for dialogue in units.values() for unit in dialogue]
