"""The stage that turns words into vectors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Corpus, Dialogue, Missing, Utterance
from erc_pipeline.core.windows import speaker_slots, windows
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.base import TextExtractor, Turn
from erc_pipeline.stages.base import UsesExtractor, VectorResult, vector_entry

# The longest training dialogue of MELD, and the context on each side where a longer one is cut.
CONTEXT = (24, 4, 2)
Rows = tuple[Sequence[Utterance], slice]  # a window's utterances, and the part of them that it answers for


def unreadable_text(utterance: Utterance, extractor: TextExtractor) -> str | None:
    if not utterance.text:
        return "no words"
    if not extractor.reads(utterance.language):
        return f"the language is '{utterance.language}', which the text model does not read"
    return None


def masked_text(corpus: Corpus, extractor: TextExtractor) -> VectorResult:
    return {row: Missing(reason) for row in corpus.utterances() if (reason := unreadable_text(row, extractor))}


def text_windows(dialogue: Dialogue, extractor: TextExtractor) -> Iterator[tuple[tuple[Turn, ...], Rows]]:
    """The utterances that the extractor can read: in windows if it reads context, and otherwise one by one."""
    readable = [row for row in dialogue.utterances if not unreadable_text(row, extractor)]
    for window in windows(len(readable), *(CONTEXT if extractor.reads_context else (1, 0, 0))):
        span = readable[window.span.start : window.span.stop]
        slots = speaker_slots([row.speaker if extractor.reads_context else None for row in span])
        yield tuple(Turn(slot, row.text or "") for slot, row in zip(slots, span, strict=True)), (span, window.inner)


class TextStage(UsesExtractor[TextExtractor], Stage[Corpus, Rows, VectorResult]):
    name: ClassVar[str] = "text"
    batch_cost: ClassVar[float] = 6000  # characters

    def units(self, corpus: Corpus) -> Iterator[Unit[Rows]]:
        for dialogue in corpus.dialogues:
            for turns, (span, inner) in text_windows(dialogue, self.extractor):
                cost = sum(len(turn.text) + 10 for turn in turns)
                yield Unit((span, inner), turns, turns, cost=cost, size=len(span[inner]))

    def compute(self, prepared: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Entry]:
        return [vector_entry(vectors) for vectors in self.pinned.embed(prepared, runtime)]

    def result(self, entries: Iterable[tuple[Rows, Entry]]) -> VectorResult:
        return {
            span[index]: Missing(entry.info) if entry.info else entry.arrays["vector"][index]
            for (span, inner), entry in entries
            for index in range(len(span))[inner]
        }
