"""Training dialogues with all three modalities, put together from corpora that each have one or two."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from evidence import AROUSAL_SCORE, LABELS, Evidence
from ratings import typical_ratings

from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.model.batch import Conversation

NEUTRAL = LABELS.index("neutral")
ACTED = {"ravdess": 0.36, "crema-d-audio": 0.14, "javanese-video": 0.24, "nemo": 0.13, "ased": 0.13}  # shares
WITHOUT_WORDS = [0.15, 0.12, 0.11, 0.18, 0.15, 0.11, 0.18]  # each label's share where no words tell it: about even
UNHEARD = 0.35  # the share of scores from a reader that was fitted without their corpus
WEBCAM = 0.3  # the share of natural dialogues whose faces are as clear as an actor's, and mostly show nothing
OF_THE_VOICE = 0.7  # the share of an unrated line's arousal that its voice gives, and not its emotion
Scores = Sequence[np.ndarray | None]


class Pool:
    """One corpus's out-of-fold scores, as the mean of an emotion, plus a speaker's habit, plus a remainder."""

    def __init__(self, table: pd.DataFrame, scores: np.ndarray) -> None:
        emotions, actors = table.emotion.to_numpy(), table.actor.to_numpy()
        self.means = {label: scores[emotions == name].mean(0) for label, name in enumerate(LABELS) if name in emotions}
        rest = pd.DataFrame(scores - np.array([self.means[LABELS.index(name)] for name in emotions]))
        by_actor = rest.groupby(actors)
        self.habits = by_actor.transform("sum").to_numpy() / (by_actor[0].transform("size").to_numpy()[:, None] + 3)
        self.remainders = rest.to_numpy() - self.habits

    def draw(self, labels: np.ndarray, speakers: Sequence[object], share: float, rng: np.random.Generator) -> Scores:
        """New scores for this share of the lines. The recordings are few, and would be learnt by heart."""

        def like(rows: np.ndarray) -> np.ndarray:
            return rng.choice([-0.5, 0.5], 4) @ rows[rng.integers(len(rows), size=4)]

        habits = {speaker: like(self.habits) for speaker in dict.fromkeys(speakers)}
        return [
            self.means[label] + habits[speaker] + like(self.remainders)
            if label in self.means and rng.random() < share
            else None
            for label, speaker in zip(labels, speakers, strict=True)
        ]


def pools(evidence: Evidence) -> dict[tuple[str, bool], Pool]:
    """By corpus, and by whether the reader was fitted without it."""
    corpora = evidence.table.dropna(subset="emotion").groupby("corpus").groups
    return {
        (corpus, unheard): Pool(evidence.table.loc[rows], scores[rows])
        for corpus, rows in corpora.items()
        for unheard, scores in ((False, evidence.other_speakers), (True, evidence.other_corpora))
    }


class Composer:
    def __init__(self, voices: Evidence, faces: Evidence) -> None:
        self.evidence = {"audio": voices, "visual": faces}
        self.voices, self.faces = pools(voices), pools(faces)

    def joined(self, words: Conversation, labels: np.ndarray, voices: Scores, faces: Scores) -> Conversation:
        drawn = {"audio": voices, "visual": faces}
        present = np.c_[words.present[:, 0], *([x is not None for x in rows] for rows in drawn.values())]
        features = {
            name: np.array([np.zeros(self.evidence[name].reduction.size) if x is None else x for x in rows], np.float32)
            for name, rows in drawn.items()
        }
        ratings = typical_ratings(labels)
        ratings[:, 1] += present[:, 1] * OF_THE_VOICE * (features["audio"][:, AROUSAL_SCORE] - ratings[:, 1])
        rated = ~np.isnan(words.rated()) & ((labels == words.labels) & present[:, 0])[:, None]
        labels, ratings = np.where(present.any(1), labels, UNLABELLED), np.where(rated, words.rated(), ratings)
        return Conversation(words.features | features, present, words.speakers, labels, ratings=ratings)

    def text_alone(self, words: Conversation) -> Conversation:
        return self.joined(words, words.labels, [None] * len(words), [None] * len(words))

    def recorded(self, words: Conversation, paths: Sequence[str | None]) -> Conversation:
        """With the scores of each line's own recording."""
        return self.joined(words, words.labels, *([each.of(path) for path in paths] for each in self.evidence.values()))

    def attached(self, words: Conversation, labels: np.ndarray, corpus: str, rng: np.random.Generator) -> Conversation:
        """With voices and faces like a corpus's, or only one of the two, and a few of each lost."""
        shares, unheard = [(0.95, 0.8), (0.95, 0.8), (0.95, 0), (0.95, 0), (0, 0.9)][rng.integers(5)], rng.random()
        filmed, shown = corpus if corpus == "mustard" else "javanese-video", labels
        if corpus == "mustard" and rng.random() < WEBCAM:
            filmed, shown = "javanese-video", np.where(rng.random(len(labels)) < 0.3, labels, NEUTRAL)
        voices = self.voices[corpus, unheard < UNHEARD].draw(labels, words.speakers, shares[0], rng)
        faces = self.faces[filmed, unheard < UNHEARD].draw(shown, words.speakers, shares[1], rng)
        return self.joined(words, labels, voices, faces)

    def varied(self, words: Conversation, kind: str, rng: np.random.Generator) -> Conversation:
        acted, labels = rng.choice(list(ACTED), p=list(ACTED.values())), words.labels
        others = rng.choice(len(LABELS), len(words), p=WITHOUT_WORDS)
        match kind:
            case "natural":
                return self.attached(words, labels, "mustard", rng)
            case "acted":  # neutral wording, where only the voice or the face tells
                swapped = (labels == NEUTRAL) & (rng.random(len(words)) < (0.95 if len(words) == 1 else 0.5))
                return self.attached(words, np.where(swapped, others, labels), acted, rng)
            case "wordless":
                lasting = pd.Series(others).mask((rng.random(len(words)) < 0.4) & (np.arange(len(words)) > 0)).ffill()
                corpus = "mustard" if rng.random() < 0.35 else acted
                return self.attached(words.only([]), lasting.to_numpy(np.int64), corpus, rng)
        return self.text_alone(words)

    def compose(
        self, dialogues: Sequence[Conversation], lines: Sequence[Conversation], seed: int
    ) -> list[Conversation]:
        """`lines` are neutral utterances that were read alone. They stand for the words of single recordings."""
        rng = np.random.default_rng(seed)
        kinds = rng.choice(["text", "natural", "acted", "wordless"], len(dialogues), p=[0.42, 0.38, 0.12, 0.08])
        composed = [self.varied(words, kind, rng) for words, kind in zip(dialogues, kinds, strict=True)]
        for index in rng.integers(len(lines), size=len(dialogues) // 2):
            composed.append(self.varied(lines[index], rng.choice(["acted", "wordless"], p=[0.55, 0.45]), rng))
        return [item for item in composed if item.supervised.any()]
