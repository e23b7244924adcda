"""Fit a LoRA adapter to the upper layers of the text encoder, under a linear head that is then thrown away."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.helpers import disable_input_dtype_casting
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.networks.resume import assign, load_state, save_state, snapshot, update_average
from erc_pipeline.core.records import DIMENSIONS
from erc_pipeline.core.windows import UNLABELLED
from erc_pipeline.extractors.text.encoder import LORA_SCALE, base_encoder
from erc_pipeline.extractors.text.examples import Epoch, Example
from erc_pipeline.extractors.text.extractors import DialogueText
from erc_pipeline.extractors.text.settings import LoraSettings
from erc_pipeline.extractors.text.tokens import DialogueTokenizer

STEPS_BETWEEN_SAVES = 50
RATING_WEIGHT = 4.0  # brings a squared error on a scale of -1 to 1 to about the size of a log loss
HEAD_RATE = 3.0  # times the adapter's learning rate: a new head has further to go


def has_bfloat16(device: str) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class AdaptedClassifier:
    def __init__(self, text: DialogueText, device: str, classes: int, settings: LoraSettings) -> None:
        folder, self.device, self.classes = text.folder(), device, classes
        self.encoder, self.tokenizer = base_encoder(folder, text.depth).to(device), DialogueTokenizer(folder)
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
        self.head = nn.Linear(linears[targets[-1]].out_features, classes + len(DIMENSIONS)).to(device)
        nn.init.zeros_(self.head.weight)
        self.lora = {name.replace(".default", ""): x for name, x in self.encoder.named_parameters() if "lora_" in name}
        self.weights: dict[str, Tensor] = self.lora | dict(self.head.named_parameters("head"))

    def outputs(self, examples: Sequence[Example], training: bool) -> tuple[Tensor, Tensor]:
        """Logits and ratings, one row a turn."""
        self.adapted.train(training)
        tensor, parts = partial(torch.tensor, device=self.device), []
        for inputs, pooling in self.tokenizer.batches([example.turns for example in examples]):
            with self.precision(), disable_input_dtype_casting(self.encoder):
                hidden = self.encoder(**{name: tensor(array) for name, array in inputs.items()}).last_hidden_state
            parts.append(tensor(pooling) @ hidden.flatten(0, 1).float())
        outputs = self.head(functional.dropout(torch.stack(parts).sum(0), 0.1, training))
        offsets = tensor([example.offsets or [0.0] * self.classes for example in examples for _ in example.turns])
        return outputs[:, : self.classes] + offsets, outputs[:, self.classes :] / RATING_WEIGHT

    def loss(self, examples: Sequence[Example]) -> Tensor:
        logits, ratings = self.outputs(examples, training=True)
        truth = torch.tensor([label for example in examples for label in example.labels], device=self.device)
        rated = torch.tensor([row for example in examples for row in example.ratings], device=self.device)
        log_loss = functional.cross_entropy(logits, truth, ignore_index=UNLABELLED, reduction="sum")
        squared_error = (ratings - rated)[~rated.isnan()].square().sum()
        return (log_loss + RATING_WEIGHT * squared_error) / ((truth != UNLABELLED) | ~rated.isnan().all(1)).sum()

    @torch.no_grad()
    def weighted_f1(self, examples: Sequence[Example]) -> float:
        truth = torch.tensor([label for example in examples for label in example.labels])
        predicted = torch.cat([self.outputs([example], training=False)[0].argmax(-1).cpu() for example in examples])
        labelled = truth != UNLABELLED
        return float(f1_score(truth[labelled], predicted[labelled], average="weighted"))


def fit_adapter(
    text: DialogueText,
    device: str,
    epochs: Sequence[Epoch],
    dev: Sequence[Example],
    classes: int,
    settings: LoraSettings,
    seed: int,
    state_file: Path,
    report: Callable[[int, int, float, float | None], None],
    start: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """Return the averaged adapter and head of the best epoch on `dev`, beginning with the weights that `start` has.

    `report` takes the step, the number of steps, the loss, and the score at an epoch's end.
    """
    torch.manual_seed(seed)
    model = AdaptedClassifier(text, device, classes, settings)
    assign({name: model.weights[name] for name in start}, start)
    average, best = snapshot(model.weights), snapshot(model.weights)
    groups = {"weights": model.weights, "average": average, "best": best}
    parts = model.lora.values(), model.head.parameters()
    optimizer = torch.optim.AdamW([{"params": list(part)} for part in parts], fused=True)
    progress = load_state(state_file, groups, optimizer) or {"step": 0, "scores": []}
    batches, epoch_ends = [batch for epoch in epochs for batch in epoch], set(accumulate(map(len, epochs)))

    for step in range(progress["step"], len(batches)):
        torch.manual_seed(seed * len(batches) + step)  # so that a resumed run repeats an unbroken one
        loss = model.loss(batches[step])
        warm_up = min(1.0, (step + 1) / max(1, len(batches) // 20))
        rate = settings.learning_rate * warm_up * (1 - 0.9 * step / len(batches))
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = rate, HEAD_RATE * rate
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.weights.values(), 1.0)
        optimizer.step()
        update_average(average, model.weights, step, decay=0.995)

        progress["step"], score = step + 1, None
        if progress["step"] in epoch_ends:
            current = snapshot(model.weights)
            assign(model.weights, average)
            progress["scores"].append(score := model.weighted_f1(dev))
            if score == max(progress["scores"]):
                assign(best, average)
            assign(model.weights, current)
        if score is not None or step % STEPS_BETWEEN_SAVES == 0:
            save_state(state_file, groups, optimizer, progress)
        report(step + 1, len(batches), loss.item(), score)
    return {name: (value.half() if name in model.lora else value).cpu() for name, value in best.items()}


def joined(adapters: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """As `read_adapters` reads them, without their heads."""
    return {
        f"{number}/{name}" if number else name: value
        for number, adapter in enumerate(adapters)
        for name, value in adapter.items()
        if "lora_" in name
    }
