"""Fit a LoRA adapter to the upper layers of the text encoder, under a linear head that is then thrown away."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.networks.resume import assign, load_state, save_state, snapshot, update_average
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.extractors.base import Turn
from erc_pipeline.extractors.text.encoder import LORA_SCALE, base_encoder
from erc_pipeline.extractors.text.flattening import flatten
from erc_pipeline.extractors.text.settings import LoraSettings
from erc_pipeline.extractors.text.tokens import DialogueTokenizer

STEPS_BETWEEN_SAVES = 20


class Example(NamedTuple):
    turns: tuple[Turn, ...]
    labels: tuple[int, ...]  # UNLABELLED for turns that are only context


def has_bfloat16(device: str) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class AdaptedClassifier:
    def __init__(self, folder: Path, device: str, classes: int, settings: LoraSettings) -> None:
        self.encoder, self.tokenizer, self.device = base_encoder(folder).to(device), DialogueTokenizer(folder), device
        # Whatever the architecture calls it, its stack of layers is its largest list of modules.
        stacks = [module for module in self.encoder.modules() if isinstance(module, nn.ModuleList)]
        self.adapted = max(stacks, key=lambda stack: sum(x.numel() for x in stack.parameters()))[-settings.layers :]
        linears = {name: module for name, module in self.encoder.named_modules() if isinstance(module, nn.Linear)}
        targets = [name for name, module in linears.items() if module in set(self.adapted.modules())]
        if not targets:
            raise FileError(folder, "has no linear layers to adapt; set adapter = false in the preset")
        config = LoraConfig(r=settings.rank, lora_alpha=LORA_SCALE * settings.rank, target_modules=targets)
        inject_adapter_in_model(config, self.encoder).eval()
        # bfloat16 keeps float32's range, so it needs no loss scaling.
        mixed = has_bfloat16(device)
        self.precision = partial(torch.autocast, device, torch.bfloat16, enabled=mixed)
        for module in linears.values() if mixed else ():
            module.bfloat16()  # once, where autocast would convert frozen weights in every step
        self.head = nn.Linear(linears[targets[-1]].out_features, classes).to(device)
        self.lora = {name.replace(".default", ""): x for name, x in self.encoder.named_parameters() if "lora_" in name}
        self.weights: dict[str, Tensor] = self.lora | dict(self.head.named_parameters("head"))

    def logits(self, dialogues: Sequence[Sequence[Turn]], training: bool) -> Tensor:
        self.adapted.train(training)
        tensor, parts = partial(torch.tensor, device=self.device), []
        for inputs, pooling in self.tokenizer.batches(dialogues):
            with self.precision():
                hidden = self.encoder(**{name: tensor(array) for name, array in inputs.items()}).last_hidden_state
            parts.append(tensor(pooling) @ hidden.flatten(0, 1).float())
        logits: Tensor = self.head(functional.dropout(torch.stack(parts).sum(0), 0.1, training))
        return logits

    @torch.no_grad()
    def weighted_f1(self, examples: Sequence[Example]) -> float:
        truth = torch.tensor([label for example in examples for label in example.labels])
        predicted = torch.cat([self.logits([example.turns], training=False).argmax(-1).cpu() for example in examples])
        labelled = truth != UNLABELLED
        return float(f1_score(truth[labelled], predicted[labelled], average="weighted"))


def fit_adapter(
    folder: Path,
    device: str,
    train: Sequence[Example],
    dev: Sequence[Example],
    classes: int,
    settings: LoraSettings,
    seed: int,
    state_file: Path,
    report: Callable[[int, int, float | None], None],
    first: Mapping[str, Tensor] | None = None,
) -> dict[str, Tensor]:
    """Return the averaged adapter and head of the best epoch on `dev`. `report` takes step, steps and any score.

    An adapter that starts under the head of a `first` one gives vectors that can be averaged with that one's.
    """
    torch.manual_seed(seed)
    model = AdaptedClassifier(folder, device, classes, settings)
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
        batch: list[Sequence[Turn]] = []
        for example in examples:
            batch += flatten(example.turns, rng) if rng.random() < settings.flattened else [example.turns]
        truth = torch.tensor([label for example in examples for label in example.labels], device=device)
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
        report(step + 1, steps, progress["scores"][-1] if position == per_epoch - 1 else None)
    return {name: (value.half() if name in model.lora else value).cpu() for name, value in best.items()}


def joined(adapters: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """As `read_adapters` reads them, without their heads."""
    return {
        f"{number}/{name}" if number else name: value
        for number, adapter in enumerate(adapters)
        for name, value in adapter.items()
        if "lora_" in name
    }
