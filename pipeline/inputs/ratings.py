"""People's ratings of valence and arousal, from a manifest's columns on any scale to one from -1 to 1."""

from collections.abc import Collection
from contextlib import suppress

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import DIMENSIONS, Corpus, Utterance
from erc_pipeline.inputs.numbers import number

SCALES = [(0, 1), (-1, 1), (-2, 2), (1, 5), (-3, 3), (1, 7), (-4, 4), (1, 9), (-5, 5), (0, 10), (0, 100), (-100, 100)]
BLANKS = {"", "na", "n/a", "nan", "-"}


def scale_of(values: Collection[float]) -> tuple[float, float]:
    """The narrowest customary scale that holds them all, or else their own range."""
    low, high = min(values), max(values)
    return next((scale for scale in SCALES if scale[0] <= low and high <= scale[1]), (low, max(high, low + 1)))


def read_ratings(corpus: Corpus) -> None:
    """Only `train` and `evaluate` need numbers here. To other commands these are columns like any other."""
    rows = [row for dialogue in corpus.as_read or corpus.dialogues for row in dialogue.utterances]
    for name in DIMENSIONS:
        cells = {row: cell for row in rows for column, cell in row.extra.items() if column.strip().casefold() == name}
        cells = {row: cell for row, cell in cells.items() if cell.casefold() not in BLANKS}
        values: dict[Utterance, float] = {}
        for row, cell in cells.items():
            with suppress(ValueError):
                values[row] = number(cell)
        if not values:
            continue  # no such column, or one of words such as "positive"
        if wrong := next((row for row in cells if row not in values), None):
            raise ErcError(f"{wrong.place}: the {name} {cells[wrong]!r} is not a number. Change it, or leave it empty.")
        low, high = scale_of(values.values())
        for row, value in values.items():
            row.ratings[name] = 2 * (value - low) / (high - low) - 1
        corpus.notes.append(f"The column `{name}` is read as ratings on a scale from {low:g} to {high:g}.")
