"""Linear readers of voices and faces: seven logits, a voice's arousal, and a sign of how clean the recording is.

The fusion model is trained on out-of-fold scores. On a reader's own training rows it would learn to trust too much.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import ACTED, FOLDS, RUNS
from ferplus import voted_faces
from ratings import AROUSAL
from sklearn.linear_model import Ridge
from talking_faces import talking_faces
from text_corpora import LABELS
from voices import load_voices

from erc_pipeline.core.hashing import digest
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.extractors.base import AudioExtractor, SpeakingFace, VisualExtractor
from erc_pipeline.model.reduction import Reduction, fit_reduction

LOGIT_SCALE = 8.0  # from a regression on zeros and ones to about the size of log odds
AROUSAL_SCORE = len(LABELS)  # its place among a voice's scores
QUALITY_SIGNS = 3  # the end of a face vector


@dataclass(frozen=True)
class Reader:
    penalty: float  # for each number of the vector
    emphasis: float = 0.0  # the power of each number's `relevance` that scales it
    speaker_means: float = 1.0  # their weight in the fit, beside the differences within each speaker
    signs: int = 0  # how many of the last numbers tell only of quality


VOICE = Reader(penalty=0.9, emphasis=0.9, speaker_means=0.2)  # chosen by leaving each corpus out
FACE = Reader(penalty=0.25, emphasis=0.5, speaker_means=3, signs=QUALITY_SIGNS)


@dataclass(frozen=True)
class Evidence:
    reduction: Reduction
    table: pd.DataFrame  # each row's path, corpus, actor, emotion and copy
    other_speakers: np.ndarray  # each row's scores from a reader that was fitted without its speaker
    other_corpora: np.ndarray  # and from one that was fitted without its corpus

    @cached_property
    def clean_rows(self) -> dict[str, int]:
        return {path: row for row, path in self.table.query("copy == 0").path.dropna().items()}

    def of(self, path: str | None) -> np.ndarray | None:
        return self.other_speakers[self.clean_rows[path]] if path in self.clean_rows else None

    def recalls(self) -> pd.DataFrame:
        """Mean recall of each corpus's clean recordings, choosing among all seven labels."""
        answers = {"other speakers": self.other_speakers, "other corpora": self.other_corpora}
        right = {
            name: np.array(LABELS)[x[:, : len(LABELS)].argmax(1)] == self.table.emotion for name, x in answers.items()
        }
        by_emotion = self.table.assign(**right).query("copy == 0").groupby(["corpus", "emotion"])[list(answers)].mean()
        return by_emotion.groupby("corpus").mean().round(3)


def group_means(x: np.ndarray, groups: pd.Series, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of its group."""
    members = pd.get_dummies(groups).to_numpy(np.float32)
    return members @ ((members.T * weights / (members.T @ weights)[:, None]).astype(np.float32) @ x)


def relevance(table: pd.DataFrame, x: np.ndarray) -> np.ndarray:
    """For each number, how much of its variance inside a corpus lies between the emotions."""
    centred = x - group_means(x, table.corpus, table.weight.to_numpy())
    means = [
        np.average(centred[rows], 0, table.weight.iloc[rows]) for rows in table.groupby("emotion").indices.values()
    ]
    return (np.var(means, 0) / centred.var(0).clip(0.05) + 0.01).astype(np.float32)


def ridge(x: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the bias."""
    fitted = Ridge(penalty * x.shape[1]).fit(x, targets.astype(np.float32), weights)
    return np.atleast_2d(fitted.coef_).T, np.atleast_1d(fitted.intercept_)


def emotion_reader(table: pd.DataFrame, x: np.ndarray, reader: Reader) -> tuple[np.ndarray, np.ndarray]:
    x, weights = x[:, : x.shape[1] - reader.signs], table.weight.to_numpy()
    targets = LOGIT_SCALE * ((table.emotion.to_numpy()[:, None] == np.array(LABELS)) - 1 / len(LABELS))
    scale = relevance(table, x) ** reader.emphasis
    scale /= np.sqrt(np.mean(scale**2))

    def shrunk(values: np.ndarray) -> np.ndarray:
        means = group_means(values, table.actor, weights) - np.average(values, 0, weights).astype(np.float32)
        return values + np.float32(np.sqrt(reader.speaker_means) - 1) * means

    matrix, bias = ridge(shrunk(scale * x), shrunk(targets), weights, reader.penalty)
    return np.pad(scale[:, None] * matrix, ((0, reader.signs), (0, 0))), bias


def arousal_reader(table: pd.DataFrame, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """People's ratings go from 1 to 9. An acted line gets its emotion's arousal, and counts for little."""
    rated = table.arousal.notna().to_numpy()
    rows = rated | (np.arange(len(table)) % 5 == 0)
    targets = np.where(rated, (table.arousal - 5) / 4, table.emotion.map(AROUSAL))
    return ridge(x[rows], targets[rows], np.where(rated, 1, 0.15)[rows], 1.5)


def quality_reader(table: pd.DataFrame, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From -1 for television and meetings to 1 for one actor before a microphone or a camera."""
    clean = table.corpus.isin(ACTED)
    rows = np.flatnonzero(table.path.notna())[:: 1 + len(table) // 2500]  # it is an easy thing to learn
    if clean.iloc[rows].nunique() < 2:
        return np.zeros((x.shape[1], 1)), np.zeros(1)
    weights = len(rows) / 2 / clean.iloc[rows].map(clean.iloc[rows].value_counts()).to_numpy()
    return ridge(x[rows], np.where(clean, 1, -1)[rows], weights, 1.0)


def fit_evidence(table: pd.DataFrame, vectors: np.ndarray, reader: Reader) -> Evidence:
    """`table` has each row's `weight`. The fits are kept under runs/."""
    scaling = fit_reduction(vectors[table.path.notna()], None)  # of real recordings, and not of stills
    x, labelled = scaling(vectors), table.emotion.notna()

    def fitted(rows: pd.Series) -> Reduction:
        known = table[rows & labelled], x[rows & labelled]
        arousal = [arousal_reader(*known)] if "arousal" in table else []
        parts = emotion_reader(*known, reader), *arousal, quality_reader(table[rows], x[rows])
        matrix, bias = (np.hstack(arrays).astype(np.float32) for arrays in zip(*parts, strict=True))
        return replace(scaling, matrix=matrix, bias=bias)

    def out_of_fold(folds: pd.Series) -> np.ndarray:
        held = [folds == fold for fold in folds[labelled].unique()]
        scores = pd.concat(pd.DataFrame(fitted(~rows)(vectors[rows]), table.index[rows]) for rows in held)
        return scores.reindex(table.index).to_numpy()

    file = RUNS / f"reader-{digest(table.to_csv(), scaling.mean.tolist(), vars(reader))}.npz"
    if not file.exists():
        whole = fitted(pd.Series(True, table.index))
        np.savez(file, whole.matrix, whole.bias, out_of_fold(table.fold), out_of_fold(table.corpus))
    matrix, bias, *scores = np.load(file).values()
    evidence = Evidence(replace(scaling, matrix=matrix, bias=bias), table, *scores)
    print(evidence.recalls(), flush=True)
    return evidence


def balanced(table: pd.DataFrame) -> pd.Series:
    """Weights that favour small corpora and rare emotions. A recording's copies share its weight."""
    copies = table.groupby("path")["copy"].transform("size")
    in_corpus, in_class = (
        (1 / copies).groupby(keys).transform("sum") for keys in (table.corpus, [table.corpus, table.emotion])
    )
    weights = (in_corpus / in_class) ** 0.75 / in_corpus**0.5 / copies
    return weights * 0.4 / weights.mean()


def voice_evidence(data: Path, extractor: AudioExtractor) -> Evidence:
    table, vectors = load_voices(data, extractor)
    return fit_evidence(table.assign(weight=balanced(table)), vectors, VOICE)


def as_video(stills: np.ndarray, clips: np.ndarray) -> np.ndarray:
    """Stills are moved to the mean of talking faces, and borrow the movement and quality of some clip."""
    donors = clips[np.random.default_rng(0).integers(len(clips), size=len(stills))]
    mean, std, peak = np.split(donors[:, :-QUALITY_SIGNS], 3, 1)
    looks = stills[:, : mean.shape[1]]
    looks = looks - looks.mean(0) + mean.mean(0)
    return np.c_[looks, std, looks + peak - mean, donors[:, -QUALITY_SIGNS:]]


def face_evidence(data: Path, extractor: VisualExtractor, runtime: Runtime) -> Evidence:
    """From acted and television video, and FER+'s validation stills, which keep the scores general."""
    clips, faces = talking_faces(data)
    vectors = np.stack([extractor.embed(face, runtime) for face in faces])
    acted = vectors[clips.corpus.isin(ACTED)]
    pictures, shares = (tensor.numpy()[::2] for tensor in voted_faces(data, "validation"))
    stills = [extractor.embed(SpeakingFace(x[None, ..., None].repeat(3, -1), 0, 0, 0), runtime) for x in pictures]
    rows = pd.DataFrame({"emotion": np.array(LABELS)[shares.argmax(1)], "corpus": "fer+", "actor": "fer+"})
    rows = rows.assign(weight=(rows.groupby("emotion").emotion.transform("size") ** -0.75) * 4, fold=rows.index % FOLDS)
    clips = clips.drop(columns="arousal").assign(weight=np.where(clips.corpus == "mustard", 0.3, 1.0))
    table = pd.concat([clips, rows], ignore_index=True).assign(copy=0)
    return fit_evidence(table, np.concatenate([vectors, as_video(np.stack(stills), acted)]), FACE)
