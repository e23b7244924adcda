"""What the stages that read media or run an extractor share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import numpy as np

from erc_pipeline.core.records import AudioSource, Missing, Utterance, Vectors, VideoSource
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.base import BLOCK_SECONDS, Extractor

Kind = TypeVar("Kind", bound=Extractor)
VectorResult = dict[Utterance, Vectors | Missing]


def span_unit(utterance: Utterance, source: AudioSource | VideoSource, payload: object) -> Unit[Utterance]:
    """Spans that start in the same block of a file, on the same track and channel, are decoded together."""
    start = source.start or 0.0
    group = (source.file, start // BLOCK_SECONDS, source[3:] if isinstance(source, AudioSource) else None)
    return Unit(utterance, source[1:], payload, (source.file,), group, 5 if source.end is None else source.end - start)


def vector_entry(vector: Vectors | Missing) -> Entry:
    if isinstance(vector, Missing):
        return Entry(vector.reason)
    if not np.isfinite(vector).all():
        return Entry("too short or too faint to measure")
    return Entry(arrays={"vector": np.asarray(vector, np.float32)})


def attach(modality: str, result: VectorResult) -> None:
    for utterance, found in result.items():
        if isinstance(found, Missing):
            utterance.missing[modality] = found.reason
        else:
            utterance.vectors[modality] = found
            utterance.missing.pop(modality, None)


class SpanStage(Stage[Sequence[Utterance], Utterance, VectorResult]):
    """One vector, or one reason, for each utterance's span of media."""

    decodes: ClassVar[bool] = True

    def may_be_wrong(self, entry: Entry) -> bool:
        return entry.info is not None  # stereo in opposite phase seemed silent, and a thumbnail had no face

    def unreadable(self, reason: str) -> Entry:
        return Entry(reason)

    def result(self, entries: Iterable[tuple[Utterance, Entry]]) -> VectorResult:
        return {row: Missing(entry.info) if entry.info else entry.arrays["vector"] for row, entry in entries}


@dataclass(frozen=True)
class UsesExtractor(Generic[Kind]):
    extractor: Kind

    @cached_property
    def pinned(self) -> Kind:
        """Only a stage that has units looks for its weights."""
        return self.extractor.pinned()

    def __str__(self) -> str:
        return f"extractor {type(self.extractor).__name__}"

    def settings(self) -> object:
        return self.pinned.cache_key()

    def imports(self) -> Sequence[str]:
        return self.extractor.imports
