"""The model's answer, as a cached stage: a repeated run loads no network."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import xxhash

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Corpus, Utterance, Vectors
from erc_pipeline.core.windows import speaker_slots
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.model.batch import model_windows
from erc_pipeline.model.blueprint import blueprint, own_code
from erc_pipeline.model.checkpoint import Checkpoint
from erc_pipeline.model.conversations import conversation_of
from erc_pipeline.model.prediction import predict
from erc_pipeline.stages.text import Rows

FEW_UTTERANCES = 1000  # for more, PyG's own layers repay the seconds that importing it takes


class Answer(NamedTuple):
    probabilities: dict[str, Vectors]  # from "all" modalities, and from each alone
    affect: dict[str, float]


Answers = dict[Utterance, Answer]


@dataclass(frozen=True)
class LabelsStage(Stage[Corpus, Rows, Answers]):
    name: ClassVar[str] = "labels"
    stays_local: ClassVar[bool] = True
    batch_cost: ClassVar[float] = 3 * FEW_UTTERANCES
    checkpoint: Checkpoint

    def settings(self) -> object:
        card = self.checkpoint.card
        settings = card.model_dump(mode="json", exclude={"training", "preset"})
        return [settings, own_code(card.settings)] if card.settings.network else settings

    def units(self, corpus: Corpus) -> Iterator[Unit[Rows]]:
        card = self.checkpoint.card
        for dialogue in corpus.dialogues:
            for window in model_windows(len(dialogue.utterances), card.window, card.settings):
                span = dialogue.utterances[window.span.start : window.span.stop]
                if any(row.vectors for row in span[window.inner]):
                    digests = [
                        {n: xxhash.xxh3_128_hexdigest(x.tobytes()) for n, x in row.vectors.items()} for row in span
                    ]
                    content = (speaker_slots([row.speaker for row in span]), digests)
                    yield Unit((span, window.inner), content, span, cost=len(span), size=len(window.core))

    def compute(self, prepared: Sequence[Sequence[Utterance]], runtime: Runtime) -> list[Entry]:
        reductions = self.checkpoint.reductions
        for name, size in {(name, len(x)) for span in prepared for row in span for name, x in row.vectors.items()}:
            if size != len(reductions[name].mean):
                raise ErcError(
                    f"The model was trained on {name} vectors of {len(reductions[name].mean)} numbers, "
                    f"and these have {size}. They come from another extractor."
                )
        convert = sum(map(len, prepared)) < FEW_UTTERANCES and "torch_geometric" not in sys.modules
        network = runtime.network(blueprint(self.checkpoint), convert)
        views = {}
        for index, span in enumerate(prepared):
            whole = views[index, "all"] = conversation_of(span, reductions)
            views |= {(index, name): whole.only([name]) for name in whole.modalities if len(whole.modalities) > 1}
        entries = [Entry() for _ in prepared]
        answers = predict(network, self.checkpoint.card, list(views.values()))
        for (index, name), answer in zip(views, answers, strict=True):
            entries[index].arrays[name] = answer.probabilities
            if name == "all":
                entries[index].arrays.update(
                    zip(self.checkpoint.card.settings.affect, answer.affect.T.copy(), strict=True)
                )
        return entries

    def result(self, entries: Iterable[tuple[Rows, Entry]]) -> Answers:
        return {
            row: Answer(
                {name: entry.arrays.get(name, entry.arrays["all"])[index] for name in ("all", *row.vectors)},
                {name: round(float(entry.arrays[name][index]), 4) for name in self.checkpoint.card.settings.affect},
            )
            for (span, inner), entry in entries
            for index, row in enumerate(span[inner], inner.start)
            if row.vectors
        }
