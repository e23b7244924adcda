"""Copies of a dialogue as a speech recogniser and a diarizer might write it, to train on."""

import random
import re
from collections.abc import Callable, Sequence

from erc_pipeline.extractors.base import Turn

Copy = list[tuple[int, Turn]]  # each turn, with the index of the one that it was made from
SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])(?=\w)")
DISFLUENCY = re.compile(r"\b(?:u+[hm]+|er)\b,?\s*|\b(\w+)-(?=\1)", re.IGNORECASE)  # "uh", and "I-I"
MISHEARD, CUT, WRONG_SPEAKER = 0.04, 0.3, 0.1  # shares of words, of turns, and of turns


def as_recognised(text: str) -> str:
    """No "!", no "?!", and no trailing dots or dashes."""
    text = re.sub(r"[!?]*\?[!?]*", "?", text)
    text = re.sub(r"!+|\.{2,}|…", ".", text).replace("！", "。")
    return re.sub(r"\s*(—|--)\s*", ", ", text)


def unpunctuated(text: str) -> str:
    return " ".join(re.sub(r"[^\w'’]+", " ", text).lower().split()) or text


def misheard(text: str, vocabulary: Sequence[str], rng: random.Random) -> str:
    """Without fillers and stutters, and with a few words lost or taken for others."""
    words = DISFLUENCY.sub("", text).split()
    heard = [rng.choice(["", rng.choice(vocabulary)]) if rng.random() < MISHEARD else word for word in words]
    return " ".join(filter(None, heard)) or text


def transcribed(turns: Sequence[Turn], rng: random.Random) -> Copy:
    """With misheard words, some turns cut into sentences, and some given to another speaker."""
    vocabulary = [word for turn in turns for word in unpunctuated(turn.text).split()]
    copy = []
    for index, turn in enumerate(turns):
        speaker = rng.choice(turns).speaker if rng.random() < WRONG_SPEAKER else turn.speaker
        pieces = SENTENCE_END.split(turn.text) if rng.random() < CUT else [turn.text]
        copy += [(index, Turn(speaker, misheard(piece, vocabulary, rng))) for piece in pieces]
    return copy


def flatten(turns: Sequence[Turn], rng: random.Random) -> list[Copy]:
    """Strip what subtitles have and raw recordings lack. The turns come back as one dialogue, or each by itself."""
    rewrites: list[Callable[[str], str]] = [as_recognised, unpunctuated, str]
    rewrite = rng.choices(rewrites, weights=[7, 2, 1])[0]
    anonymous = rng.random() < 0.3
    copy = transcribed(turns, rng) if rng.random() < 0.4 else list(enumerate(turns))
    copy = [(index, Turn(None if anonymous else turn.speaker, rewrite(turn.text))) for index, turn in copy]
    if rewrite is str or rng.random() < 0.05:
        return [[(index, Turn(None if anonymous else 0, turn.text))] for index, turn in copy]
    return [copy]
