"""Fit a LoRA adapter to the upper layers of the text encoder, under a linear head that is then thrown away."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.extractors.dialogue_encoder import LORA_SCALE, DialogueEncoder, Tokens
from erc_pipeline.extractors.turns import Reading, Turn, flatten
from erc_pipeline.resume import assign, load_state, save_state, snapshot, update_average
from erc_pipeline.settings import OneAdapter
from erc_pipeline.windows import UNLABELLED

STEPS_BETWEEN_SAVES = 20


@dataclass(frozen=True)
class Example:
    turns: tuple[Turn, ...]
    labels: tuple[int, ...]  # UNLABELLED for turns that are only context


def has_bfloat16(device: str) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class AdaptedClassifier:
    def __init__(self, encoder: DialogueEncoder, classes: int, settings: OneAdapter) -> None:
        self.encoder = encoder
        self.frozen_layers = max(0, len(encoder.layers) - settings.layers)
        adapted = "|".join(map(str, range(self.frozen_layers, len(encoder.layers))))
        targets = rf"encoder\.layer\.({adapted})\..*(query|key|value|dense)"
        config = LoraConfig(r=settings.rank, lora_alpha=int(LORA_SCALE * settings.rank), target_modules=targets)
        inject_adapter_in_model(config, encoder.network)
        encoder.network.eval()
        # bfloat16 keeps float32's range, so it needs no loss scaling.
        mixed = has_bfloat16(encoder.device)
        self.precision = partial(torch.autocast, encoder.device, torch.bfloat16, enabled=mixed)
        for name, module in encoder.layers.named_modules():
            if mixed and isinstance(module, nn.Linear) and "lora_" not in name:
                module.bfloat16()  # once, where autocast would convert frozen weights in every step
        self.head = nn.Linear(encoder.network.dim, classes).to(encoder.device)
        self.lora = {
            name.replace(".default", ""): value for name, value in encoder.network.named_parameters() if "lora_" in name
        }
        self.weights: dict[str, Tensor] = self.lora | dict(self.head.named_parameters("head"))
        self.remembered: dict[Reading, tuple[Tokens, Tensor]] = {}

    @torch.no_grad()
    def frozen(self, readings: Sequence[Reading]) -> list[tuple[Tokens, Tensor]]:
        """The frozen layers' output, computed once for each reading and kept in half precision."""
        new = [reading for reading in dict.fromkeys(readings) if reading not in self.remembered]
        if new:
            tokens = [Tokens.join([self.encoder.tokenize(turns) for turns in reading]) for reading in new]
            with self.precision():
                hidden = self.encoder.lower(Tokens.join(tokens), self.frozen_layers).half().cpu()
            parts = hidden.split([len(one.owners) for one in tokens], 1)
            self.remembered |= zip(new, zip(tokens, parts, strict=True), strict=True)
        return [self.remembered[reading] for reading in readings]

    def logits(self, readings: Sequence[Reading], training: bool) -> Tensor:
        batch = self.frozen(readings)
        self.encoder.layers[self.frozen_layers :].train(training)
        tokens = Tokens.join([tokens for tokens, _ in batch])
        hidden = torch.cat([hidden for _, hidden in batch], 1).to(self.encoder.device, torch.float32)
        with self.precision():
            vectors = self.encoder.upper(hidden, tokens, self.frozen_layers)
        scores: Tensor = self.head(functional.dropout(vectors, 0.1, training))
        return scores

    @torch.no_grad()
    def weighted_f1(self, examples: Sequence[Example]) -> float:
        truth = torch.tensor([label for example in examples for label in example.labels])
        batches = ([(one.turns,) for one in examples[at : at + 4]] for at in range(0, len(examples), 4))
        predicted = torch.cat([self.logits(batch, training=False).argmax(-1).cpu() for batch in batches])
        labelled = truth != UNLABELLED
        return float(f1_score(truth[labelled], predicted[labelled], average="weighted"))


def fit_adapter(
    encoder: DialogueEncoder,
    train: Sequence[Example],
    dev: Sequence[Example],
    classes: int,
    settings: OneAdapter,
    seed: int,
    state_file: Path,
    report: Callable[[int, int, list[float]], None],
    first: Mapping[str, Tensor] | None = None,
) -> dict[str, Tensor]:
    """Return the averaged adapter and head of the best epoch on `dev`. `report` hears step, steps and dev scores.

    An adapter that starts under the head of a `first` one gives vectors that can be averaged with that one's.
    """
    torch.manual_seed(seed)
    model = AdaptedClassifier(encoder, classes, settings)
    if first:
        assign(dict(model.head.named_parameters("head")), first)
    average, best = snapshot(model.weights), snapshot(model.weights)
    groups = {"weights": model.weights, "average": average, "best": best}
    optimizer = torch.optim.AdamW(model.weights.values(), settings.learning_rate)
    progress = load_state(state_file, groups, optimizer) or {"step": 0, "scores": []}
    per_epoch = math.ceil(len(train) / settings.batch_size)
    steps = settings.epochs * per_epoch

    for step in range(progress["step"], steps):
        epoch, position = divmod(step, per_epoch)
        order = random.Random(f"{seed} epoch {epoch}").sample(range(len(train)), len(train))
        examples = [train[index] for index in order[position * settings.batch_size :][: settings.batch_size]]
        # Every step seeds itself, so a resumed run repeats an unbroken one.
        rng = random.Random(f"{seed} step {step}")
        torch.manual_seed(rng.getrandbits(32))
        batch = [flatten(one.turns, rng) if rng.random() < settings.flattened else (one.turns,) for one in examples]
        truth = torch.tensor([label for one in examples for label in one.labels], device=encoder.device)
        loss = functional.cross_entropy(model.logits(batch, training=True), truth, ignore_index=UNLABELLED)
        warm_up = min(1.0, (step + 1) / max(1, steps // 20))
        optimizer.param_groups[0]["lr"] = settings.learning_rate * warm_up * (1 - 0.9 * step / steps)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.weights.values(), 1.0)
        optimizer.step()
        update_average(average, model.weights, step, decay=0.995)

        if position == per_epoch - 1:
            current = snapshot(model.weights)
            assign(model.weights, average)
            progress["scores"].append(model.weighted_f1(dev))
            if progress["scores"][-1] == max(progress["scores"]):
                assign(best, average)
            assign(model.weights, current)
        progress["step"] = step + 1
        if position == per_epoch - 1 or position % STEPS_BETWEEN_SAVES == 0:
            save_state(state_file, groups, optimizer, progress)
        report(step + 1, steps, progress["scores"])
    return {name: (value.half() if name in model.lora else value).cpu() for name, value in best.items()}


def joined(adapters: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """As `DialogueEncoder.adapt` reads them, without their heads."""
    return {
        f"{number}/{name}" if number else name: value
        for number, adapter in enumerate(adapters)
        for name, value in adapter.items()
        if "lora_" in name
    }
