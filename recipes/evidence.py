"""Linear readers of voices and faces: seven class scores, and a trust that says how like the acted data the input is.

The fusion model is trained on out-of-fold scores. On a reader's own training rows it would learn to trust too much.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import FOLDS, acted
from expression import read_faces
from sklearn.linear_model import Ridge
from voices import load_voices

from erc_pipeline.config.presets import Preset
from erc_pipeline.core.records import Corpus, Dialogue, Utterance
from erc_pipeline.extractors.base import SpeakingFace
from erc_pipeline.extractors.visual.expression_network import EXPRESSIONS
from erc_pipeline.model.reduction import Reduction, fit_reduction
from erc_pipeline.stages.graph import find_vectors
from erc_pipeline.workflows.task import Task

LABELS = list(EXPRESSIONS)
SCORE_SCALE = 6.0  # from a regression on zeros and ones to about the size of log odds
TRUST_SCALE = 8.0
QUALITY_SIGNS = 3  # the end of a face vector


@dataclass(frozen=True)
class Reader:
    penalty: float
    threshold: float  # where trust is half way up, between -1 for natural recordings and 1 for acted ones
    floor: float  # the least trust
    emphasis: float = 0.0  # the power of each number's `relevance` that scales it
    trust_only: int = 0  # how many of the last numbers tell nothing of emotion


# On MELD's dev dialogue the voice's scores help the words, and the face's do not.
READERS = {
    "audio": Reader(penalty=1.3, threshold=0.28, floor=0.15, emphasis=0.75),
    "visual": Reader(penalty=0.4, threshold=0.15, floor=0.05, trust_only=QUALITY_SIGNS),
}


@dataclass(frozen=True)
class Evidence:
    reduction: Reduction
    table: pd.DataFrame  # corpus, emotion and path of each row
    scores: np.ndarray  # out of fold: (rows, 8)


def ridge(x: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the bias. `penalty` is for each column of `x`."""
    used = weights > 0
    fitted = Ridge(penalty * x.shape[1]).fit(x[used], targets[used], weights[used])
    return np.atleast_2d(fitted.coef_).T, fitted.intercept_


def relevance(table: pd.DataFrame, x: np.ndarray) -> np.ndarray:
    """For each number, how much of its variance inside a corpus lies between the emotions."""
    centred = x - pd.DataFrame(x).groupby(table.corpus.to_numpy()).transform("mean").to_numpy()
    emotions = table.groupby("emotion").indices.values()
    means = [np.average(centred[rows], 0, table.weight.iloc[rows]) for rows in emotions]
    return (np.var(means, 0) / centred.var(0).clip(0.05) + 0.01).astype(np.float32)


def fit_evidence(table: pd.DataFrame, vectors: np.ndarray, reader: Reader) -> Evidence:
    """`table` has each row's `weight` for the class scores, and its `acted`: 1, -1 for natural, or 0 for neither."""
    scaling = fit_reduction(vectors[table.acted != 0], None)
    x = scaling(vectors)
    classes = (table.emotion.to_numpy()[:, None] == np.array(LABELS)) - 1 / len(LABELS)
    side = table.acted.to_numpy(float)
    balance = np.abs(side) * len(table) / 6 / table.groupby("acted").acted.transform("size").to_numpy()

    def fitted(rows: np.ndarray) -> Reduction:
        telling, weights = x[:, : x.shape[1] - reader.trust_only], table.weight.to_numpy() * rows
        scale = relevance(table[weights > 0], telling[weights > 0]) ** reader.emphasis
        scale /= np.sqrt(np.mean(scale**2))
        matrix, bias = ridge(scale * telling, classes, weights, reader.penalty)
        matrix = np.pad(scale[:, None] * matrix, ((0, reader.trust_only), (0, 0)))
        trust, trust_bias = ridge(x, side[:, None], balance * rows, 1.0)
        return replace(
            scaling,
            matrix=np.c_[SCORE_SCALE * matrix, TRUST_SCALE * trust].astype("f4"),
            bias=np.r_[SCORE_SCALE * bias, TRUST_SCALE * (trust_bias - reader.threshold)].astype("f4"),
            trust_floor=np.array([reader.floor], np.float32),
            untrusted_mean=(SCORE_SCALE * (x[rows & (side < 0)].mean(0) @ matrix + bias)).astype("f4"),
        )

    scores = np.zeros((len(table), len(LABELS) + 1), np.float32)
    for fold in range(FOLDS):
        held = (table.fold == fold).to_numpy()
        scores[held] = fitted(~held)(vectors[held])
    table = table.assign(right=scores[:, :-1].argmax(1) == classes.argmax(1), trust=scores[:, -1])
    print(table.groupby(["corpus", table["copy"] > 0])[["right", "trust"]].mean().round(3), flush=True)
    return Evidence(fitted(np.ones(len(table), bool)), table, scores)


def voice_evidence(data: Path, preset: Preset) -> Evidence:
    table, vectors = load_voices(data, preset.extractors["audio"].pinned())
    natural = table.corpus == "natural"
    # Each recording weighs about the same however many copies it has, and the small corpora a little more.
    weight = np.where(table["copy"] == 0, 1, 1 / table.groupby("clip")["copy"].transform("max"))
    weight *= np.where(table.corpus == "ravdess", np.where(table.emotion == "neutral", 1.0, 0.5), 1.0)
    return fit_evidence(
        table.assign(weight=weight * ~natural, acted=np.where(natural, -1, 1)), vectors, READERS["audio"]
    )


def as_video(stills: np.ndarray, clips: np.ndarray) -> np.ndarray:
    """Stills are moved to the mean of talking faces, and borrow the movement and quality of some clip."""
    donors = clips[np.random.default_rng(0).integers(len(clips), size=len(stills))]
    mean, std, peak = np.split(donors[:, :-QUALITY_SIGNS], 3, 1)
    looks = stills[:, : mean.shape[1]]
    looks = looks - looks.mean(0) + mean.mean(0)
    return np.c_[looks, std, looks + peak - mean, donors[:, -QUALITY_SIGNS:]]


def face_evidence(data: Path, task: Task, preset: Preset) -> Evidence:
    """From the acted video, FER2013's validation stills, which keep the scores general, and television faces."""
    clips = acted(data).query("corpus == 'javanese-video' and not withheld").assign(weight=1.0, acted=1)
    television = pd.DataFrame({"path": sorted(map(str, (data / "tv-clips").glob("*.mp4"))), "corpus": "natural"})
    television = television.assign(weight=0.0, acted=-1, fold=television.index % FOLDS)
    halves = [television.assign(start=start, end=start + 1.5) for start in (0.0, 1.0, 2.0)]
    table = pd.concat([clips, television, *halves], ignore_index=True)
    utterances = []
    for row in table.itertuples():
        utterances.append(Utterance("0") if np.isnan(row.start) else Utterance("0", start=row.start, end=row.end))
        utterances[-1].use_media(Path(row.path))
    find_vectors(task.run, Corpus([Dialogue("faces", utterances)]), preset.keeping(["visual"]))
    table = table[["visual" in row.vectors for row in utterances]]
    vectors = np.stack([row.vectors["visual"] for row in utterances if row.vectors])

    faces, truth = (tensor.numpy()[::2] for tensor in read_faces(data / "fer2013/validation.parquet"))
    extractor, runtime = preset.extractors["visual"].pinned(), task.run.engine.runtime
    stills = [extractor.embed(SpeakingFace(face[None, ..., None].repeat(3, -1), 0, 0, 0), runtime) for face in faces]
    stills = as_video(np.stack(stills), vectors[table.acted == 1])
    rows = pd.DataFrame({"emotion": np.array(LABELS)[truth], "corpus": "fer2013", "acted": 0})
    rows = rows.assign(weight=0.015, fold=rows.index % FOLDS)
    table = pd.concat([table, rows], ignore_index=True).assign(copy=0)
    return fit_evidence(table, np.concatenate([vectors, stills]), READERS["visual"])
