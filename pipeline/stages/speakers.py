"""Diarization: who said each utterance, where no transcript, turns or channels say."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import xxhash

from erc_pipeline.core.hashing import file_digest, library_version
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Corpus, Dialogue, Missing, Utterance, Vectors
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.extractors.base import Samples
from erc_pipeline.extractors.media.levels import inaudible
from erc_pipeline.extractors.speech.diarization import OURS, Apart, Change, diarize
from erc_pipeline.extractors.speech.sentences import cut_near, spoken
from erc_pipeline.extractors.speech.speaker_embedding import SPEAKER_WEIGHTS, speaker_embeddings
from erc_pipeline.stages.base import SpanStage, VectorResult, span_unit, vector_entry

UNKNOWN_SECONDS = 2.5  # stands for the length of a whole clip
Clusters = dict[Utterance, tuple[int, Change | None]]  # each one's main speaker, and any change of speaker within it


def unnamed(corpus: Corpus, count: int | None) -> Iterator[tuple[Dialogue, list[Utterance]]]:
    """Each dialogue whose speakers are to be found, with those of its utterances that have sound."""
    for dialogue in corpus.dialogues:
        if (dialogue.find_speakers or count) and not any(row.speaker for row in dialogue.utterances):
            yield dialogue, [row for row in dialogue.utterances if row.audio]


def to_diarize(corpus: Corpus, count: int | None) -> list[Utterance]:
    return [row for _, rows in unnamed(corpus, count) if count != 1 and len(rows) > 1 for row in rows]


@dataclass(frozen=True)
class VoicesStage(SpanStage):
    """Speaker embeddings."""

    name: ClassVar[str] = "voices"
    model: Path | None = None  # a published one, in place of ours

    def settings(self) -> object:
        if self.model:
            return ["ONNX", 1, file_digest(self.model), library_version("kaldi-native-fbank")]
        return ["VoicePrints", 1, {"weights_digest": file_digest(SPEAKER_WEIGHTS)}]  # as the released cache has it

    def imports(self) -> Sequence[str]:
        return ["onnxruntime"] if self.model else ["torch", "faster_whisper"]

    def units(self, utterances: Sequence[Utterance]) -> Iterator[Unit[Utterance]]:
        return (span_unit(row, row.audio, row.audio) for row in utterances if row.audio)

    def prepare(self, payloads: Sequence[AudioSource]) -> Sequence[object]:
        from erc_pipeline.extractors.media.audio import read_spans

        return [span if isinstance(span, Missing) else inaudible(span) or span for span in read_spans(payloads)]

    def compute(self, prepared: Sequence[Samples | Missing], runtime: Runtime) -> list[Entry]:
        return [
            vector_entry(x if isinstance(x, Missing) else speaker_embeddings(x, self.model, runtime)) for x in prepared
        ]


@dataclass(frozen=True)
class SpeakersStage(Stage[tuple[Corpus, VectorResult], list[Utterance], Clusters]):
    """Clusters each dialogue's speaker embeddings."""

    name: ClassVar[str] = "speakers"
    version: ClassVar[int] = 2
    stays_local: ClassVar[bool] = True
    batch_cost: ClassVar[float] = 20
    count: int | None
    apart: Apart = OURS

    def settings(self) -> object:
        return self.count if self.apart == OURS else [self.count, self.apart]

    def units(self, inputs: tuple[Corpus, VectorResult]) -> Iterator[Unit[list[Utterance]]]:
        corpus, found = inputs
        embeddings = {row: vectors for row, vectors in found.items() if not isinstance(vectors, Missing)}
        for dialogue in corpus.dialogues:
            if rows := [row for row in dialogue.utterances if row in embeddings]:
                seconds = [UNKNOWN_SECONDS if row.end is None else row.end - (row.start or 0) for row in rows]
                content = ([xxhash.xxh3_64_hexdigest(embeddings[row].tobytes()) for row in rows], seconds)
                yield Unit(rows, content, ([embeddings[row] for row in rows], np.array(seconds)), size=len(rows))

    def compute(self, prepared: Sequence[tuple[list[Vectors], np.ndarray]], runtime: Runtime) -> list[Entry]:
        return [Entry(diarize(embeddings, seconds, self.count, self.apart)) for embeddings, seconds in prepared]

    def result(self, entries: Iterable[tuple[list[Utterance], Entry]]) -> Clusters:
        pairs = (pair for rows, entry in entries for pair in zip(rows, entry.info, strict=True))
        return {row: (speaker, change and Change(*change)) for row, (speaker, change) in pairs}


def name_speakers(corpus: Corpus, clusters: Clusters, count: int | None) -> None:
    for dialogue, rows in unnamed(corpus, count):
        name_clusters(dialogue, dict.fromkeys(rows, (0, None)) if count == 1 or len(rows) == 1 else clusters)


def name_clusters(dialogue: Dialogue, clusters: Clusters) -> None:
    """Number the speakers by first turn, and cut a recognised sentence where its speaker changes."""
    names: dict[int, str] = {}
    cut: dict[Utterance, list[Utterance]] = {}
    for utterance in (row for row in dialogue.utterances if row in clusters):
        speaker, change = clusters[utterance]
        parts, speakers = [utterance], [speaker]
        if change and len(utterance.words) > 1:  # a transcript's lines have no timed words, and keep their rows
            parts = cut[utterance] = halves(utterance, (utterance.start or 0) + change.seconds)
            speakers = [change.before, change.after]
        for part, speaker in zip(parts, speakers, strict=True):
            part.speaker = names.setdefault(speaker, f"Speaker {len(names) + 1}")
    if cut:
        dialogue.utterances = [part for row in dialogue.utterances for part in cut.get(row, [row])]
        for index, row in enumerate(dialogue.utterances):
            row.id = str(index)


def halves(utterance: Utterance, time: float) -> list[Utterance]:
    first, second = cut_near(utterance.words, time)
    middle = round((first[-1].end + second[0].start) / 2, 3)
    return [
        replace(
            utterance,
            text=spoken(words),
            words=words,
            start=start,
            end=end,
            audio=utterance.audio and utterance.audio._replace(start=start, end=end),
            video=utterance.video and utterance.video._replace(start=start, end=end),
            vectors={},
            missing=dict(utterance.missing),
            probabilities={},
        )
        for words, start, end in ((first, utterance.start, middle), (second, middle, utterance.end))
    ]
