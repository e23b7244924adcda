"""The model's answer, as a cached stage: a repeated run loads no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import xxhash

from erc_pipeline.cache import Entry
from erc_pipeline.conversations import conversation_of
from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.model.batch import model_windows
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.records import Corpus, Utterance
from erc_pipeline.stages.base import Stage, Unit
from erc_pipeline.windows import speaker_slots


def vector_digests(utterance: Utterance) -> Mapping[str, str]:
    return {name: xxhash.xxh3_128_hexdigest(vector.tobytes()) for name, vector in utterance.vectors.items()}


@dataclass(frozen=True)
class LabelsStage(Stage):
    name: ClassVar[str] = "labels"
    reads: ClassVar[tuple[str, ...]] = ("utterances", "speakers", *MODALITIES)
    stays_local: ClassVar[bool] = True
    batch_cost: ClassVar[float] = 2000  # utterances
    checkpoint: Checkpoint

    def settings(self) -> Any:
        return self.checkpoint.card.model_dump(mode="json", exclude={"training", "preset"})

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        card = self.checkpoint.card
        for dialogue in corpus.dialogues:
            for window in model_windows(len(dialogue.utterances), card.window, card.settings):
                span = dialogue.utterances[window.span.start : window.span.stop]
                if any(one.vectors for one in span[window.inner]):
                    content = (speaker_slots([one.speaker for one in span]), list(map(vector_digests, span)))
                    yield Unit(content, span, (span, window.inner), cost=len(span), size=len(window.core))

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        from erc_pipeline.model.prediction import load_network, probabilities

        card, reductions, device = self.checkpoint.card, self.checkpoint.reductions, runtime.device
        sizes = {(name, len(x)) for span in prepared for one in span for name, x in one.vectors.items()}
        for name, size in sizes:
            if size != len(reductions[name].mean):
                raise ErcError(
                    f"The model was trained on {name} vectors of {len(reductions[name].mean)} numbers, "
                    f"and these have {size}. They come from another extractor."
                )
        key = ("fusion", card.model_dump_json(), device)
        network = runtime.once(key, lambda: load_network(self.checkpoint, device))
        readings = []
        for index, span in enumerate(prepared):
            whole = conversation_of(span, reductions)
            readings.append((index, "all", whole))
            readings += [(index, name, whole.only([name])) for name in whole.modalities if len(whole.modalities) > 1]
        found: list[dict[str, np.ndarray]] = [{} for _ in prepared]
        answers = probabilities(network, card, [conversation for _, _, conversation in readings])
        for (index, name, _), answer in zip(readings, answers, strict=True):
            found[index][name] = answer
        return [Entry(arrays=arrays) for arrays in found]

    def accept(self, unit: Unit, entry: Entry) -> None:
        span, inner = unit.target
        for index in range(len(span))[inner]:
            if span[index].vectors:
                names = ("all", *span[index].vectors)
                span[index].scores = {name: entry.arrays.get(name, entry.arrays["all"])[index] for name in names}
