"""Plainer copies of a dialogue's words, to train on."""

import random
import re
from collections.abc import Callable, Sequence

from erc_pipeline.extractors.base import Turn


def as_recognised(text: str) -> str:
    """Punctuate as a speech recogniser does: no "!", no "?!", no trailing dots or dashes."""
    text = re.sub(r"[!?]*\?[!?]*", "?", text)
    text = re.sub(r"!+|\.{2,}|…", ".", text)
    return re.sub(r"\s*(—|--)\s*", ", ", text)


def unpunctuated(text: str) -> str:
    return " ".join(re.sub(r"[^\w'’]+", " ", text).lower().split()) or text


def flatten(turns: Sequence[Turn], rng: random.Random) -> tuple[tuple[Turn, ...], ...]:
    """Strip what subtitles have and raw recordings lack. The turns come back as one dialogue, or each by itself."""
    rewrites: list[Callable[[str], str]] = [as_recognised, unpunctuated, str]
    rewrite = rng.choices(rewrites, weights=[6, 2, 2])[0]
    anonymous = rng.random() < 0.35
    plain = tuple(Turn(None if anonymous else turn.speaker, rewrite(turn.text)) for turn in turns)
    if rewrite is str or rng.random() < 0.15:
        return tuple((Turn(None if turn.speaker is None else 0, turn.text),) for turn in plain)
    return (plain,)
