"""The options that every command shares, as the command line and `Pipeline` both take them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import MODALITIES

if TYPE_CHECKING:
    from erc_pipeline.extractors.base import Extractor


class CallOptions(TypedDict, total=False):
    """Those that can also be given to a single call."""

    model: str | Path | None
    preset: str | Path | dict[str, Any] | None
    extractors: Sequence["Extractor"]
    modalities: str | Sequence[str] | None
    transcript: str | Path | None
    rttm: str | Path | None
    speakers: int | None
    speaker_model: str | Path | None
    language: str | None
    whisper: str
    audio_track: int | None
    shard: str | None


def listed(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


@dataclass(frozen=True)
class Options:
    model: str | Path | None = None
    preset: str | Path | dict[str, Any] | None = None
    extractors: Sequence["Extractor"] = ()  # objects that replace the preset's, from Python
    modalities: str | Sequence[str] | None = None
    transcript: str | Path | None = None
    rttm: str | Path | None = None
    speakers: int | None = None
    speaker_model: str | Path | None = None
    language: str | None = None
    whisper: str = "small"
    audio_track: int | None = None  # counted from 1
    shard: str | None = None

    def __post_init__(self) -> None:
        if not self.chosen or not set(self.chosen) <= set(MODALITIES):
            raise ErcError(f"--modalities takes some of {', '.join(MODALITIES)}, not {self.modalities!r}.")
        if not isinstance(self.extractors, list | tuple):
            raise ErcError("`extractors` takes a list of extractor objects, with one at most for each modality.")
        for name, value in (("speakers", self.speakers), ("audio-track", self.audio_track)):
            if value is not None and value < 1:
                raise ErcError(f"--{name} must be 1 or more.")
        if self.speaker_model and not Path(self.speaker_model).is_file():
            raise ErcError(f"--speaker-model takes an ONNX file, and there is no file {self.speaker_model}.")
        if not self.part[1] or self.part[0] > self.part[1]:
            raise ErcError(f"--shard takes I/N with I from 1 to N, such as 3/8, not {self.shard!r}.")

    @property
    def chosen(self) -> list[str]:
        return list(MODALITIES) if self.modalities is None else listed(self.modalities)

    @property
    def track(self) -> int | None:
        """Counted from 0."""
        return None if self.audio_track is None else self.audio_track - 1

    @property
    def part(self) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+)/(\d+)", self.shard or "0/1")
        return (int(match[1]), int(match[2])) if match else (0, 0)
