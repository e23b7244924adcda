"""How well coders agree with each other, and with the model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import krippendorff
import numpy as np

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.results import Agreement, Json, LabelledDialogue, LabelledUtterance
from erc_pipeline.inputs.codings import Coding, Unit, matched, read_coding
from erc_pipeline.model import metrics
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.outputs.manifest import BYTE_ORDER_MARK, csv_text, input_cells

MODEL, BLANK = "model", -1
Given = dict[str, list[str | None]]  # each coder's label for each unit
Codes = np.ndarray  # (units, coders): the index of a label, or BLANK


def pair_confusions(codes: Codes) -> list[metrics.Confusion]:
    pairs = (codes[:, pair][(codes[:, pair] != BLANK).all(1)] for pair in combinations(range(codes.shape[1]), 2))
    return [metrics.confusion_matrix(both[:, 0], both[:, 1], codes.max() + 1) for both in pairs if len(both)]


def kappa(codes: Codes) -> float:
    """Cohen's, the mean over pairs of coders. It is undefined for a pair who use one label throughout."""
    defined = [metrics.kappa(each) for each in pair_confusions(codes) if metrics.hits(each).max() < each.sum()]
    return float(np.mean(defined)) if defined else math.nan


def alpha(codes: Codes) -> float:
    counts = (codes[..., None] == np.unique(codes[codes != BLANK])).sum(1)  # (units, labels)
    if counts.shape[1] < 2:
        return math.nan
    return float(krippendorff.alpha(value_counts=counts, level_of_measurement="nominal"))


def finite(value: float) -> float | None:
    return None if math.isnan(value) else value


def interval(measure: Callable[[Codes], float], codes: Codes) -> list[float] | None:
    """95%, by a bootstrap over utterances. Studies double-code too few dialogues to resample those."""
    rng = np.random.default_rng(0)
    found = np.array([measure(rng.choice(codes, len(codes))) for _ in range(metrics.RESAMPLES)])
    return None if np.isnan(found).all() else np.nanpercentile(found, [2.5, 97.5]).tolist()


def shared(codes: Codes) -> np.ndarray:
    return np.asarray((codes != BLANK).sum(1) > 1)


def scores(codes: Codes) -> Json:
    codes = codes[shared(codes)]
    return {
        "rows": len(codes),
        "agreement": float(metrics.accuracy(np.sum(pair_confusions(codes), 0))),
        "kappa": finite(kappa(codes)),
        "alpha": finite(alpha(codes)),
        "intervals": {each.__name__: found for each in (kappa, alpha) if (found := interval(each, codes))},
    }


def label_scores(codes: Codes, names: Sequence[str], labels: Sequence[str]) -> dict[str, Json]:
    """Each label against all the others."""
    codes, found = codes[shared(codes)], {}
    for index, label in enumerate(labels):
        if (used := codes == index).any():
            binary = np.where(codes == BLANK, BLANK, used)
            counts = dict(zip(names, used.sum(0).tolist(), strict=True))
            found[label] = {"kappa": finite(kappa(binary)), "alpha": finite(alpha(binary)), "counts": counts}
    return found


def coder_names(paths: Sequence[Path]) -> list[str]:
    stems = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    return stems if len({MODEL, *stems}) > len(stems) else [f"./{x}" if str(x) == MODEL else str(x) for x in paths]


def labels_given(codings: Sequence[Coding], units: Sequence[Unit], notes: list[str]) -> Given:
    """The coders' labels, and then the model's. A file with only `predicted` is no coder."""
    given: Given = {}
    for number, (name, coding) in enumerate(zip(coder_names([x.path for x in codings]), codings, strict=True)):
        labels = [unit.rows[number].emotion if number in unit.rows else None for unit in units]
        if any(labels):
            given[name] = labels
        elif coding.predicted:
            notes.append(f"{coding.path} holds no label that a person gave, so only its model's labels are used.")
        else:
            raise FileError(coding.path, "holds no label that a person gave; fill in `emotion`, or the emotion tiers")
    predicted = {row: label for coding in codings for row, label in coding.predicted.items()}
    answers = [next((predicted[row] for row in unit.rows.values() if row in predicted), None) for unit in units]
    peoples = {meaning(label) for labels in given.values() for label in labels if label}
    if len(peoples & set(map(meaning, predicted.values()))) >= max(1, len(peoples) / 2):
        given[MODEL] = answers
    elif predicted and given:
        notes.append("The coders use other labels than the model, so they are not compared with it.")
    return given


def spelt_alike(given: Given) -> Given:
    """Each label in the spelling that it first has."""
    first = {meaning(label): label for column in reversed(given.values()) for label in reversed(column) if label}
    return {name: [label and first[meaning(label)] for label in column] for name, column in given.items()}


def merged_manifest(units: Sequence[Unit], given: Given, folder: Path) -> str:
    """`emotion` is filled in where no coder differs."""
    rows = []
    for unit, *labels in zip(units, *given.values(), strict=True):
        agreed = set(labels) - {None}
        source = next((row for row in unit.rows.values() if row.file), unit.first)
        said = LabelledUtterance.of(replace(source, emotion=agreed.pop() if len(agreed) == 1 else None), [])
        extra = {name: cell for row in unit.rows.values() for name, cell in row.extra.items() if cell}
        cells = input_cells(LabelledDialogue(unit.dialogue.id, unit.dialogue.split, []), said, folder)
        rows.append(cells | extra | {f"coder_{name}": label for name, label in zip(given, labels, strict=True)})
    return BYTE_ORDER_MARK + csv_text(list(dict.fromkeys(name for row in rows for name in row)), rows)


def agree(paths: Sequence[Path], merged: Path | None, guard: Guard) -> Agreement:
    if len(set(map(Path.resolve, paths))) < len(paths):
        raise ErcError("One file is given twice. Give one file or folder for each coder.")
    codings, notes = list(map(read_coding, paths)), list[str]()
    units = matched(codings)
    given = labels_given(codings, units, notes)
    names, people = list(given), [name for name in given if name != MODEL]
    if len(names) < 2:
        raise ErcError(" ".join([*notes, "Give two coders' labels, or one coder's and the model's."]))
    given = spelt_alike(given)
    labels = sorted({label for column in given.values() for label in column if label})
    codes = np.array([[labels.index(label) if label else BLANK for label in column] for column in given.values()]).T
    compared = people if len(people) > 1 else names  # the model is a coder only where there is no second one
    main = codes[:, : len(compared)]
    if not shared(main).any():
        raise ErcError("No utterance has a label from two coders. Rows are matched by dialogue and times, id or order.")
    if alone := int(((main[:, : len(people)] != BLANK).any(1) & ~shared(main)).sum()):
        notes.append(f"Rows that only one coder labelled are left out: {alone:,}.")
    overall = scores(main)
    pairs = [
        {"coders": [names[a], names[b]]} | (overall if b < len(compared) == 2 else scores(codes[:, [a, b]]))
        for a, b in combinations(range(len(names)), 2)
        if shared(codes[:, [a, b]]).any()
    ]
    disagreements = [
        {"dialogue": unit.dialogue.id}
        | {name: getattr(unit.first, name) for name in ("id", "start", "end", "speaker", "text")}
        | {"labels": {name: given[name][index] for name in names}}
        for index, unit in enumerate(units)
        if len(set(main[index]) - {BLANK}) > 1
    ]
    if merged:
        text = merged_manifest(units, {name: given[name] for name in people}, merged.parent)
        replace(guard, inputs=[file for x in codings for file in x.files.values()]).write(merged, text.encode())
    return Agreement(
        coders=compared,
        **overall,
        pairs=[pair for pair in pairs if MODEL not in pair["coders"]],
        against_model=[pair for pair in pairs if MODEL in pair["coders"]],
        per_label=label_scores(main, compared, labels),
        disagreements=disagreements,
        failures=[],
        notes=notes,
    )
