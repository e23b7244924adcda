"""Which classes a corpus has, and how its spellings map to a model's."""

from collections import Counter
from collections.abc import Sequence

from erc_pipeline.errors import ErcError
from erc_pipeline.records import Corpus
from erc_pipeline.settings import CorpusSettings

SPELLINGS = {
    "neutral": ("neu", "neutrality"),
    "surprise": ("sur", "surprised"),
    "fear": ("fea", "fearful", "afraid", "scared"),
    "sadness": ("sad",),
    "joy": ("hap", "happy", "happiness", "joyful"),
    "disgust": ("dis", "disgusted"),
    "anger": ("ang", "angry"),
    "excitement": ("exc", "excited"),
    "frustration": ("fru", "frustrated"),
}
MEANINGS = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}
# Utterances in the paper's Table 1, by corpus and number of classes. Its training counts include development.
PAPER_COUNTS = {("iemocap", 6): (5810, 1623), ("iemocap", 4): (3600, 943), ("meld", 7): (11098, 2610)}


def meaning(label: str) -> str:
    return MEANINGS.get(label.casefold(), label.casefold())


def keep_classes(corpus: Corpus, settings: CorpusSettings, drop: bool) -> None:
    """Where the preset or the corpus fixes the classes, an utterance with another label is context, or is dropped."""
    if settings.labels:
        corpus.labels = list(settings.labels)
    if not corpus.labels:
        return
    kept = {label.casefold() for label in corpus.labels}
    for dialogue in corpus.dialogues:
        others = {one for one in dialogue.utterances if one.emotion and one.emotion.casefold() not in kept}
        if settings.labels or corpus.kind == "iemocap":
            for one in others:
                one.emotion = None
            dialogue.utterances = [one for one in dialogue.utterances if not (drop and one in others)]
    if drop and (paper := PAPER_COUNTS.get((corpus.kind or "", len(kept)))):
        test = sum(len(dialogue.utterances) for dialogue in corpus.dialogues if dialogue.split == "test")
        train = sum(1 for _ in corpus.utterances()) - test
        corpus.notes.append(
            f"Utterances kept: {train:,} to train on and {test:,} to test; "
            f"the paper's Table 1 has {paper[0]:,} and {paper[1]:,}."
        )


def own_labels(corpus: Corpus) -> list[str]:
    """The user's labels, each in its commonest case. A corpus's own order comes first."""
    counts = Counter(one.emotion for one in corpus.utterances() if one.emotion)
    found: dict[str, str] = {}
    for label in [*corpus.labels, *sorted(counts, key=lambda label: (-counts[label], label.swapcase()))]:
        found.setdefault(label.casefold(), label)
    return [*corpus.labels, *sorted(label for label in found.values() if label not in corpus.labels)]


def classes_of(corpus: Corpus, labels: Sequence[str]) -> dict[str, int]:
    """Each spelling in the corpus, with its index among the model's labels."""
    indices = {meaning(label): index for index, label in enumerate(labels)}
    indices |= {label.casefold(): index for index, label in enumerate(labels)}
    classes: dict[str, int] = {}
    for one in corpus.utterances():
        if one.emotion and one.emotion not in classes:
            index = indices.get(one.emotion.casefold(), indices.get(meaning(one.emotion)))
            if index is None:
                raise ErcError(
                    f"{one.place}: the label {one.emotion!r} is none of the model's ({', '.join(labels)}). "
                    "Change it, or leave the cell empty."
                )
            classes[one.emotion] = index
    return classes
