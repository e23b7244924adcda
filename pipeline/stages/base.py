"""What a stage is."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from erc_pipeline.cache import Entry
from erc_pipeline.extractors.base import BLOCK_SECONDS, Runtime
from erc_pipeline.records import Corpus, Utterance
from erc_pipeline.sources import AudioSource, Missing, VideoSource


@dataclass(slots=True, eq=False)
class Unit:
    """Something that is keyed and computed whole."""

    content: Any  # with the bytes of `files`, all that the result depends on
    payload: Any  # what `prepare` is given
    target: Any  # the record that the result belongs to
    files: tuple[Path, ...] = ()
    group: Hashable = None  # only units of one group share a batch
    cost: float = 1.0  # seconds of media, or the stage's own measure
    size: int = 1  # in utterances, for the counts
    key: str = ""


class Stage:
    """Stages travel to workers, so they hold settings and no records."""

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise when a change of code alters the results
    reads: ClassVar[tuple[str, ...]] = ()
    decodes: ClassVar[bool] = False  # `prepare` opens media, so it runs in a worker that can be replaced
    stays_local: ClassVar[bool] = False  # too light to send to a cluster
    batch_cost: ClassVar[float] = float("inf")

    def waits_for(self, corpus: Corpus) -> tuple[str, ...]:
        return self.reads

    def settings(self) -> Any:
        return None

    def units(self, corpus: Corpus) -> Iterable[Unit]:
        raise NotImplementedError

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        """The part of a batch that needs no network."""
        return payloads

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        return [Entry(info) for info in prepared]

    def accept(self, unit: Unit, entry: Entry) -> None:
        raise NotImplementedError

    def reject(self, unit: Unit, reason: str) -> None:
        """The unit's file could not be read."""

    def conclude(self, corpus: Corpus) -> None:
        """Every unit has been accepted or rejected."""


class ExtractorStage(Stage):
    extractor: Any

    @cached_property
    def pinned(self) -> Any:
        """Only a stage with work to do looks for its weights."""
        return self.extractor.pinned()

    def settings(self) -> Any:
        return [type(self.pinned).__qualname__, self.pinned.version, self.pinned.key_settings()]


def span_unit(source: AudioSource | VideoSource, payload: Any, target: Any, channel: int | None = None) -> Unit:
    """Spans that start in the same block of a file are decoded together."""
    start = source.start or 0.0
    group = (source.file, start // BLOCK_SECONDS, channel)
    return Unit(source[1:], payload, target, (source.file,), group, 5.0 if source.end is None else source.end - start)


def vector_entry(vector: Any) -> Entry:
    if isinstance(vector, Missing):
        return Entry(vector.reason)
    if not np.isfinite(vector).all():
        return Entry("too short or too faint to measure")
    return Entry(arrays={"vector": np.asarray(vector, np.float32)})


def deliver(utterance: Utterance, modality: str, entry: Entry) -> None:
    if entry.info:
        utterance.missing[modality] = entry.info
    else:
        utterance.vectors[modality] = entry.arrays["vector"]
