"""Which classes a corpus has, and how its spellings map to a model's."""

from collections import Counter
from collections.abc import Sequence

from erc_pipeline.config.presets import CorpusSettings
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.labels import meaning
from erc_pipeline.core.records import Corpus

# Utterances in the paper's Table 1, by corpus and number of classes. Its training counts include development.
PAPER_COUNTS = {("iemocap", 6): (5810, 1623), ("iemocap", 4): (3600, 943), ("meld", 7): (11098, 2610)}


def keep_classes(corpus: Corpus, settings: CorpusSettings, drop: bool) -> None:
    """Where the preset or the corpus fixes the classes, an utterance with another label is context, or is dropped."""
    if settings.labels:
        corpus.labels = list(settings.labels)
    if not corpus.labels:
        return
    kept, others = set(map(meaning, corpus.labels)), Counter[str]()
    for dialogue in corpus.dialogues if settings.labels or corpus.kind == "iemocap" else ():
        rows = {row: row.emotion for row in dialogue.utterances if row.emotion and meaning(row.emotion) not in kept}
        others.update(rows.values())
        for row in rows:
            row.emotion = None
        dialogue.utterances = [row for row in dialogue.utterances if not (drop and row in rows)]
    if drop and (paper := PAPER_COUNTS.get((corpus.kind or "", len(corpus.labels)))):
        test = sum(len(dialogue.utterances) for dialogue in corpus.dialogues if dialogue.split == "test")
        train = sum(1 for _ in corpus.utterances()) - test
        corpus.notes.append(
            f"Utterances kept: {train:,} to train on and {test:,} to test; "
            f"the paper's Table 1 has {paper[0]:,} and {paper[1]:,}."
        )
    if others:
        counts = ", ".join(f"{label} ({count:,})" for label, count in others.most_common())
        corpus.notes.append(f"Rows with other labels are {'dropped' if drop else 'only context'}: {counts}.")


def own_labels(corpus: Corpus) -> list[str]:
    """The user's labels, each in its commonest spelling. A corpus's own order comes first."""
    counts = Counter(utterance.emotion for utterance in corpus.utterances() if utterance.emotion)
    found: dict[str, str] = {}
    for label in [*corpus.labels, *sorted(counts, key=lambda label: (-counts[label], label.swapcase()))]:
        found.setdefault(meaning(label), label)
    return [*corpus.labels, *sorted(label for label in found.values() if label not in corpus.labels)]


def classes_of(corpus: Corpus, labels: Sequence[str]) -> dict[str, int]:
    """Each spelling in the corpus, with its index among the model's labels."""
    indices = {meaning(label): index for index, label in enumerate(labels)}
    indices |= {label.casefold(): index for index, label in enumerate(labels)}
    classes: dict[str, int] = {}
    for row in corpus.utterances():
        if row.emotion and row.emotion not in classes:
            index = indices.get(row.emotion.casefold(), indices.get(meaning(row.emotion)))
            if index is None:
                raise ErcError(
                    f"{row.place}: the label {row.emotion!r} is none of the model's ({', '.join(labels)}). "
                    "Change it, or leave the cell empty."
                )
            classes[row.emotion] = index
    return classes
