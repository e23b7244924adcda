"""Fit a preset's text adapters to a corpus. Each one is kept once it is finished, so a killed run goes on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save

from erc_pipeline.atomic import write_atomically
from erc_pipeline.content import digest
from erc_pipeline.engine import Engine
from erc_pipeline.extractors.text import DialogueText
from erc_pipeline.records import Dialogue
from erc_pipeline.settings import AdapterSettings, OneAdapter
from erc_pipeline.stages.vectors import readable, text_windows
from erc_pipeline.windows import UNLABELLED

log = logging.getLogger("erc_pipeline")


@dataclass(frozen=True)
class AdapterFitting:
    engine: Engine
    text: DialogueText
    classes: dict[str, int]  # by each spelling of a label
    class_count: int
    work: Path

    @cached_property
    def frozen(self) -> DialogueText:
        return self.text.model_copy(update={"adapter": None}).pinned()

    def examples(self, dialogues: Sequence[Dialogue]) -> list[Any]:
        from erc_pipeline.extractors.adapter_training import Example

        examples = []
        for dialogue in dialogues:
            for turns, span, inner in text_windows(readable(dialogue, self.text)):
                labels = [UNLABELLED] * len(span)
                labels[inner] = [self.classes.get(one.emotion or "", UNLABELLED) for one in span[inner]]
                if max(labels) != UNLABELLED:
                    examples.append(Example(turns, tuple(labels)))
        return examples

    def fitted(self, train: list[Any], dev: list[Any], settings: OneAdapter, seed: int, file: Path, first: Any) -> Any:
        from erc_pipeline.extractors.adapter_training import fit_adapter

        told = 0

        def report(step: int, steps: int, scores: list[float]) -> None:
            nonlocal told
            self.engine.display.progress("text adapter", step, steps)
            if len(scores) > told:
                told = len(scores)
                log.info(f"Text adapter, epoch {told}: dev weighted F1 {scores[-1]:.4f}")

        if not file.exists():
            encoder, state = self.frozen.encoder(self.engine.runtime), file.with_stem(f"state-{file.stem}")
            weights = fit_adapter(encoder, train, dev, self.class_count, settings, seed, state, report, first)
            write_atomically(file, save(weights))
            state.unlink()
        return load_file(file)

    def file(
        self, train: Sequence[Dialogue], dev: Sequence[Dialogue], settings: AdapterSettings, most_epochs: int, seed: int
    ) -> Path | None:
        """None if a split has no labelled words."""
        from erc_pipeline.extractors.adapter_training import joined

        examples = [self.examples(train), self.examples(dev)]
        if not all(examples):
            return None
        read = [[(one.turns, one.labels) for one in split] for split in examples]
        key = digest(self.frozen.key_settings(), seed, self.class_count, read)
        adapters: list[Any] = []
        for number, given in enumerate((settings, *settings.others)):
            one = given.model_copy(update={"epochs": min(given.epochs, most_epochs)})
            key = digest(key, one.model_dump(exclude={"others"}))
            file, first = self.work / f"fitted-{key}.safetensors", adapters[0] if adapters else None
            adapters.append(self.fitted(examples[0], examples[1], one, seed + number, file, first))
        write_atomically(file := self.work / f"adapter-{key}.safetensors", save(joined(adapters)))
        return file.absolute()
