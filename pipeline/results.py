"""What the calls of `Pipeline` return."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.records import Failure, Utterance
from erc_pipeline.runner import Counts

if TYPE_CHECKING:
    import pandas


@dataclass(kw_only=True)
class Result:
    failures: list[Failure]  # files that could not be read; the rest was done
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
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
    extra: dict[str, str]  # a manifest's other columns

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    @staticmethod
    def of(one: Utterance, labels: list[str]) -> "LabelledUtterance":
        scores = {
            name: dict(zip(labels, x.astype(float).round(6).tolist(), strict=True)) for name, x in one.scores.items()
        }
        probabilities = scores.pop("all", {})
        return LabelledUtterance(
            id=one.id,
            file=one.file,
            start=one.start,
            end=one.end,
            speaker=one.speaker,
            text=one.text,
            emotion=max(probabilities, key=probabilities.__getitem__, default=None),
            probabilities=probabilities,
            modalities=[name for name in MODALITIES if name in scores],
            missing={name: one.missing[name] for name in MODALITIES if name in one.missing},
            alone={name: scores[name] for name in MODALITIES if name in scores},
            annotation=one.emotion,
            language=one.language,
            audio_channel=one.audio.channel if one.audio else None,
            extra=one.extra,
        )


@dataclass(frozen=True)
class LabelledDialogue:
    id: str
    split: str | None
    utterances: list[LabelledUtterance]


@dataclass(kw_only=True)
class LabelResult(Result):
    model: str
    labels: list[str]
    dialogues: list[LabelledDialogue]
    stages: dict[str, Counts] = field(repr=False)
    inputs: set[Path] = field(repr=False)

    @property
    def utterances(self) -> list[LabelledUtterance]:
        return [utterance for dialogue in self.dialogues for utterance in dialogue.utterances]

    def to_dict(self) -> dict[str, Any]:
        dialogues = [
            {
                "id": d.id,
                "split": d.split,
                "utterances": [vars(u) | {"file": u.file and str(u.file)} for u in d.utterances],
            }
            for d in self.dialogues
        ]
        failures = list(map(asdict, self.failures))
        return {
            "format": 1,
            "model": self.model,
            "labels": self.labels,
            "dialogues": dialogues,
            "failures": failures,
            "notes": self.notes,
        }

    def to_pandas(self) -> "pandas.DataFrame":
        """One row an utterance, with the columns of the CSV: the model's answer is in `predicted`."""
        import pandas

        from erc_pipeline.outputs.manifest import manifest_rows

        columns, rows = manifest_rows(self, None)
        return pandas.DataFrame(rows, columns=columns)

    def save(self, path: str | Path, format: str | None = None, **page: Any) -> None:
        """Write the labels as `label -o` does. `labels=`, `blind=` and `playable=` set up a page."""
        from erc_pipeline.outputs.writing import Destination

        Destination.of(Path(path), format, **page).write(self)

    def _repr_html_(self) -> str:
        from erc_pipeline.outputs.pages import notebook_table

        return notebook_table(self)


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
    dev: dict[str, Any] = field(repr=False)  # scored like an Evaluation
    folds: list[dict[str, Any]] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)


@dataclass(kw_only=True)
class Evaluation(Result):
    model: str
    labels: list[str]
    utterances: int
    unscored: int
    overlap: dict[str, int]
    accuracy: float
    weighted_f1: float
    macro_f1: float
    kappa: float
    log_loss: float
    calibration_error: float
    intervals: dict[str, list[float]]  # 95%, by a bootstrap over dialogues
    per_class: dict[str, dict[str, float]] = field(repr=False)
    confusion: list[list[int]] = field(repr=False)  # true labels down, predicted across
    worst_errors: list[dict[str, Any]] = field(repr=False)

    def _repr_html_(self) -> str:
        from erc_pipeline.outputs.pages import evaluation_page

        return evaluation_page(self, whole=False)


@dataclass(kw_only=True)
class AblationResult(Result):
    split: str
    seeds: int
    rows: list[dict[str, Any]]


@dataclass(kw_only=True)
class CheckResult(Result):
    splits: dict[str, Any]
    recordings: list[dict[str, Any]]
    problems: dict[str, list[str]]
    shared_speakers: dict[str, list[str]]
    stages: dict[str, dict[str, int]]
