"""A memory of the rows that a model was trained or selected on, which lets `evaluate` report overlap."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.extractors.speech.sentences import plain_words

Content = Callable[[Path], str]


def fingerprints(dialogue: Dialogue, content: Content) -> Iterator[tuple[Utterance, int, int | None]]:
    """Of each labelled utterance: a hash of its words with its neighbours', and one of its media."""
    words = [[], [], *(plain_words(row.text or "") for row in dialogue.utterances), [], []]
    for index, row in enumerate(dialogue.utterances):
        if row.emotion or row.ratings:
            try:
                media = int(digest(content(row.file), round(row.start or 0.0, 2))[:12], 16) if row.file else None
            except FileError:
                media = None
            yield row, int(digest(words[index : index + 5])[:12], 16), media


def remembered(name: str, dialogues: Sequence[Dialogue], content: Content) -> dict[str, np.ndarray]:
    hashes = [found for dialogue in dialogues for found in fingerprints(dialogue, content)]
    kinds = {
        "media": [media for _, _, media in hashes if media],
        "words": [words for _, words, media in hashes if not media],
        "spoken": [words for utterance, words, media in hashes if media and utterance.text],
    }
    return {f"{name}/{kind}": np.unique(np.array(values, np.int64)) for kind, values in kinds.items()}


def seen_in(
    name: str, memory: dict[str, np.ndarray], dialogues: Sequence[Dialogue], content: Content
) -> set[Utterance]:
    """Where both rows have media, the media decides: actors often say the same sentence."""
    media_seen, words_seen, spoken = (set(memory[f"{name}/{kind}"].tolist()) for kind in ("media", "words", "spoken"))
    return {
        utterance
        for dialogue in dialogues
        for utterance, words, media in fingerprints(dialogue, content)
        if words in words_seen or (media in media_seen if media else words in spoken)
    }
