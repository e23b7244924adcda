"""What the calls of `Pipeline` return."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from erc_pipeline.core.records import MODALITIES, Failure, MemoryFile, Utterance

Json = dict[str, Any]


@dataclass
class Counts:
    """Of one stage, in utterances."""

    computed: int = 0
    cached: int = 0
    seconds: float = 0.0  # spent in its batches, in the workers and here


@dataclass(kw_only=True)
class Result:
    failures: list[Failure]  # files that could not be read; the rest was done
    notes: list[str]

    def to_dict(self) -> Json:
        """What `--format json` prints."""
        return asdict(self)


@dataclass(frozen=True)
class LabelledUtterance:
    id: str
    file: Path | None
    start: float | None
    end: float | None
    speaker: str | None
    text: str | None
    emotion: str | None  # the model's answer; None when no modality was usable
    probabilities: dict[str, float]
    modalities: list[str]
    missing: dict[str, str]  # the reason, for each modality that was not used
    alone: dict[str, dict[str, float]]  # the probabilities from each modality by itself
    annotation: str | None  # the label that a person gave
    language: str | None
    audio_channel: int | None
    audio_track: int | None  # counted from 1
    media: dict[str, str | float | None]  # a manifest's other media columns, where the file and times do not say all
    extra: dict[str, str]  # a manifest's other columns
    valence: float | None = None  # from -1 to 1; None where the model has none
    arousal: float | None = None
    model: str | None = None  # the one that answered, as name@release+digest

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    @staticmethod
    def of(row: Utterance, labels: list[str]) -> "LabelledUtterance":
        rounded = {name: values.astype(float).round(6).tolist() for name, values in row.probabilities.items()}
        alone = {name: dict(zip(labels, values, strict=True)) for name, values in rounded.items()}
        probabilities = alone.pop("all", {})
        media: dict[str, str | float | None] = {}
        if row.audio and not isinstance(row.audio.file, MemoryFile) and row.audio[:3] != (row.file, row.start, row.end):
            media |= {"audio_file": str(row.audio.file), "audio_start": row.audio.start, "audio_end": row.audio.end}
        if row.video and row.video.region != (0, 1):
            media |= {"video_left": row.video.region[0], "video_right": row.video.region[1]}
        return LabelledUtterance(
            **{name: getattr(row, name) for name in ("id", "start", "end", "speaker", "text", "language")},
            file=None if isinstance(row.file, MemoryFile) else row.file,
            emotion=max(probabilities, key=probabilities.__getitem__, default=None),
            probabilities=probabilities,
            modalities=[name for name in MODALITIES if name in alone],
            missing={name: row.missing[name] for name in MODALITIES if name in row.missing},
            alone={name: alone[name] for name in MODALITIES if name in alone},
            annotation=row.emotion,
            audio_channel=row.audio.channel if row.audio else None,
            audio_track=None if not row.audio or row.audio.track is None else row.audio.track + 1,
            media=media,
            extra=row.extra,
            model=row.model,
            valence=row.affect.get("valence"),
            arousal=row.affect.get("arousal"),
        )


@dataclass(frozen=True)
class LabelledDialogue:
    id: str
    split: str | None
    utterances: list[LabelledUtterance]


@dataclass(kw_only=True)
class Labels(Result):
    model: str
    labels: list[str]
    dialogues: list[LabelledDialogue]
    stages: dict[str, Counts] = field(repr=False)
    inputs: set[Path] = field(repr=False)
    cache: Path = field(repr=False)

    @property
    def utterances(self) -> list[LabelledUtterance]:
        return [utterance for dialogue in self.dialogues for utterance in dialogue.utterances]

    def to_dict(self) -> Json:
        def plain(utterance: LabelledUtterance) -> Json:
            return vars(utterance) | {"file": utterance.file and str(utterance.file)}

        dialogues = [vars(each) | {"utterances": list(map(plain, each.utterances))} for each in self.dialogues]
        head = {"format": 1, "model": self.model, "labels": self.labels, "dialogues": dialogues}
        return head | {"failures": list(map(asdict, self.failures)), "notes": self.notes}


@dataclass(kw_only=True)
class ExtractResult(Result):
    dialogues: int
    utterances: int
    stages: dict[str, Counts]
    missing: dict[str, dict[str, int]]  # for each modality, how many utterances lack it for each reason
    cache: Path


@dataclass(kw_only=True)
class ExportResult(Result):
    file: Path
    utterances: int
    sizes: dict[str, int]
    stages: dict[str, Counts]


@dataclass(kw_only=True)
class TrainResult(Result):
    folder: Path
    labels: list[str]
    modalities: list[str]
    best_epoch: int
    history: list[dict[str, float]] = field(repr=False)
    dev: Json = field(repr=False)  # with the measures of Scores
    baselines: dict[str, Json] = field(repr=False)  # after `init`: "start" and "majority", on the same rows
    scored_on: str  # "dev", or "cross-validation" where every row was needed to train
    folds: list[Json] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)


@dataclass(kw_only=True)
class Scores(Result):
    model: str
    labels: list[str]
    utterances: int
    unscored: int
    overlap: dict[str, int]
    modalities: dict[str, int]  # how many of the scored utterances had each
    affect: dict[str, dict[str, float]]  # for valence and arousal, where they are rated: concordance and correlation
    # The rest are of the labels, and are empty where the rows have only ratings.
    accuracy: float | None = None
    weighted_f1: float | None = None
    macro_f1: float | None = None
    kappa: float | None = None
    log_loss: float | None = None
    calibration_error: float | None = None
    intervals: dict[str, list[float]] = field(default_factory=dict)  # 95%, by a bootstrap over dialogues
    per_class: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    confusion: list[list[int]] = field(default_factory=list, repr=False)  # true labels down, predicted across
    worst_errors: list[Json] = field(default_factory=list, repr=False)


@dataclass(kw_only=True)
class Agreement(Result):
    coders: list[str]
    rows: int  # those that two or more of them labelled
    agreement: float  # the share of pairs of labels that are the same
    kappa: float | None  # Cohen's, the mean over pairs; None where only one label was used
    alpha: float | None  # Krippendorff's
    intervals: dict[str, list[float]]  # 95%, by a bootstrap over rows
    pairs: list[Json] = field(repr=False)  # the same measures, for each two people
    against_model: list[Json] = field(repr=False)  # and for each person with the model
    per_label: dict[str, Json] = field(repr=False)
    disagreements: list[Json] = field(repr=False)


@dataclass(kw_only=True)
class AblationResult(Result):
    split: str
    seeds: int
    rows: list[Json]


@dataclass(kw_only=True)
class CheckResult(Result):
    splits: Json
    recordings: list[Json]
    transcripts: list[Json]
    problems: dict[str, list[str]]
    shared_speakers: dict[str, list[str]]
    stages: dict[str, dict[str, int]]
