"""Fit a preset's text adapters to a corpus. Each one is kept once it is finished, so a killed run goes on."""

import logging
from collections.abc import Mapping, Sequence

from safetensors.torch import load_file, save
from torch import Tensor

from erc_pipeline.config.presets import Preset
from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import Dialogue, Utterance
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.dag.runner import Run
from erc_pipeline.extractors.text.adapter_training import fit_adapter, joined
from erc_pipeline.extractors.text.examples import Example, shuffled_epochs
from erc_pipeline.extractors.text.extractors import DialogueText
from erc_pipeline.stages.text import text_windows
from erc_pipeline.workflows.training.plan import Plan

log = logging.getLogger("erc_pipeline")


def examples_of(dialogues: Sequence[Dialogue], text: DialogueText, classes: Mapping[str, int]) -> list[Example]:
    examples = []
    for turns, (span, inner) in (window for dialogue in dialogues for window in text_windows(dialogue, text)):
        labels = [UNLABELLED] * len(span)
        labels[inner] = [classes.get(row.emotion or "", UNLABELLED) for row in span[inner]]
        ratings = [Utterance("").rated] * len(span)
        ratings[inner] = [row.rated for row in span[inner]]
        if max(labels) != UNLABELLED or any(row.ratings for row in span[inner]):
            examples.append(Example(turns, tuple(labels), tuple(ratings)))
    return examples


def with_adapters(run: Run, plan: Plan, splits: Sequence[Sequence[Dialogue]], classes: Mapping[str, int]) -> Preset:
    """The preset, with adapters that are fitted to the training split and selected on dev, if it asks for any."""
    text, settings = plan.preset.extractors.get("text"), plan.preset.sections.adapter
    if not settings or not isinstance(text, DialogueText):
        return plan.preset
    train, dev = (examples_of(split, text, classes) for split in splits)
    if not train or not dev:
        return plan.preset

    def report(step: int, steps: int, loss: float, score: float | None) -> None:
        run.progress("text adapter", step, steps)
        if score is not None:
            log.info(f"Text adapter, step {step}: dev weighted F1 {score:.4f}")

    frozen = text.model_copy(update={"adapter": None}).pinned()
    key = digest(frozen.key_settings(), plan.seed, len(plan.labels), repr((train, dev)))
    device = run.engine.runtime.device
    adapters: list[dict[str, Tensor]] = []
    for number, lora in enumerate((settings, *settings.others)):
        key = digest(key, lora.model_dump(exclude={"others"}))
        file, state = (plan.work / f"{kind}-{key}.safetensors" for kind in ("fitted", "state"))
        if not file.exists():
            # Adapters that start under one head give vectors that can be averaged.
            head = {name: x for first in adapters[:1] for name, x in first.items() if name.startswith("head.")}
            seed = plan.seed + number
            epochs = shuffled_epochs(train, lora, seed)
            fitted = fit_adapter(frozen, device, epochs, dev, len(plan.labels), lora, seed, state, report, head)
            write_atomically(file, save(fitted))
            state.unlink()
        adapters.append(load_file(file))
    write_atomically(file := plan.work / f"adapter-{key}.safetensors", save(joined(adapters)))
    return plan.preset.using("text", text.model_copy(update={"adapter": file.absolute()}))
