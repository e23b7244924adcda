"""A dialogue's words as the text encoder reads them, and plainer copies to train on."""

import random
import re
import string
from collections.abc import Callable, Sequence
from typing import NamedTuple

STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Turn(NamedTuple):
    speaker: int | None  # a slot numbered by first turn, never a name
    text: str

    def written(self) -> str:
        words = " ".join(self.text.translate(STRAIGHT_QUOTES).split())
        return f" {words}" if self.speaker is None else f" {string.ascii_uppercase[self.speaker % 26]}: {words}"


# The turns of one window, in order, as one dialogue or cut into several.
Reading = tuple[tuple[Turn, ...], ...]


def as_recognised(text: str) -> str:
    """Punctuate as a speech recogniser does: no "!", no "?!", no trailing dots or dashes."""
    text = re.sub(r"[!?]*\?[!?]*", "?", text)
    text = re.sub(r"!+|\.{2,}|…", ".", text)
    return re.sub(r"\s*(—|--)\s*", ", ", text)


def unpunctuated(text: str) -> str:
    return " ".join(re.sub(r"[^\w'’]+", " ", text).lower().split()) or text


def flatten(turns: Sequence[Turn], rng: random.Random) -> Reading:
    """Strip what subtitles have and raw recordings lack."""
    rewrites: list[Callable[[str], str]] = [as_recognised, unpunctuated, str]
    rewrite = rng.choices(rewrites, weights=[6, 2, 2])[0]
    anonymous = rng.random() < 0.35
    plain = tuple(Turn(None if anonymous else turn.speaker, rewrite(turn.text)) for turn in turns)
    if rewrite is str or rng.random() < 0.15:
        return tuple((Turn(None if turn.speaker is None else 0, turn.text),) for turn in plain)
    return (plain,)
