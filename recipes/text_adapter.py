"""Fit one of the two shipped text adapters to several corpora. A killed run resumes from runs/MODEL/.

python recipes/text_adapter.py DATA default|multilingual
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from corpora import ROOT, RUNS
from safetensors.torch import save_file
from text_corpora import CLASSES, LABELS, class_counts, read_corpus, sample

from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.windows import UNLABELLED, batches
from erc_pipeline.dag.engine import usable_cores
from erc_pipeline.extractors.text.adapter_training import fit_adapter, joined
from erc_pipeline.extractors.text.encoder import DOWN, read_adapters
from erc_pipeline.extractors.text.examples import Epoch, Example
from erc_pipeline.extractors.text.extractors import DialogueText
from erc_pipeline.extractors.text.tokens import TOKENS_IN_BATCH, DialogueTokenizer
from erc_pipeline.workflows.training.adapter import examples_of

SEED = 0
LINES = {  # drawn from each corpus
    "default": {"meld": 10_000, "goemotions": 12_000, "dailydialog": 12_000, "mosei": 7_000},
    "multilingual": {
        "meld": 7_000,
        "meld-de": 6_000,
        "meld-zh": 9_000,
        "emotiontalk-zh": 4_000,
        "goemotions": 14_000,
        "dailydialog": 6_000,
        "mosei": 2_500,
    },
}
BATCHES = {"default": 1250, "multilingual": 1500}  # of those lines, about three quarters
FLATTENED = {"default": {"meld": 0.6}}  # in place of the preset's share: the English start has read MELD as it is
MELD_ADAPTERS = "21b56e9:pipeline/models/default/adapter.safetensors"  # that commit's recipe rebuilds them


def meld_start(work: Path, rank: int) -> dict[str, torch.Tensor]:
    """Three adapters that were fitted to MELD, as one whose change to each weight is the mean of theirs."""
    stored = subprocess.run(["git", "show", MELD_ADAPTERS], cwd=ROOT, check=True, capture_output=True).stdout
    write_atomically(file := work / "meld-adapters.safetensors", stored)
    adapters, start = read_adapters(file), {}
    torch.manual_seed(SEED)
    for down in (name for name in adapters[0] if name.endswith(DOWN)):
        up = down.replace("lora_A", "lora_B")
        downs, ups = ([adapter[name] for adapter in adapters if name in adapter] for name in (down, up))
        spare = rank - sum(map(len, downs))  # in layers that not all of them adapt
        start[down] = torch.cat([*downs, downs[0].std() * torch.randn(spare, downs[0].shape[1])])
        start[up] = torch.cat([*ups, torch.zeros(len(ups[0]), spare)], 1) / len(adapters)
    return start


def mixed_epoch(data: Path, model: str, text: DialogueText, flattened: float) -> Epoch:
    """Each batch holds dialogues of like length, so that little is padding."""
    rng, tokenizer, examples = random.Random(SEED), DialogueTokenizer(text.folder()), []
    for name, lines in LINES[model].items():
        dialogues = sample(data, name, lines, rng)
        counts, chance = class_counts(dialogues) + 1, FLATTENED.get(model, {}).get(name, flattened)
        offsets = tuple(np.log(counts / counts.mean()).tolist())
        for example in examples_of(dialogues, text, CLASSES):
            examples += example._replace(offsets=offsets).flattened(chance, rng)

    def tokens(example: Example) -> int:
        return sum(map(len, tokenizer.sequences(example.turns, 0)))

    examples = [x for x in examples if max(x.labels) != UNLABELLED or not np.isnan(x.ratings).all()]
    epoch = batches(rng.sample(examples, len(examples)), tokens, TOKENS_IN_BATCH)
    print(f"{sum(map(tokens, examples)):,} tokens in {len(epoch):,} batches", flush=True)
    return rng.sample(epoch, len(epoch))[: BATCHES[model]]


def text_adapter(data: Path, model: str) -> Path:
    work, preset = RUNS / model, load_preset(ROOT / f"recipes/{model}.toml")
    if (file := work / "adapter.safetensors").exists():
        return file
    text, settings = preset.extractors["text"].model_copy(update={"adapter": None}), preset.sections.adapter
    losses, began = [], time.monotonic()

    def report(step: int, steps: int, loss: float, score: float | None) -> None:
        losses.append(loss)
        if step % 25 == 0 or score:
            seconds = time.monotonic() - began
            print(f"{step} of {steps}, {seconds:.0f} s: loss {np.mean(losses[-25:]):.3f}", score or "", flush=True)

    epoch = mixed_epoch(data, model, text, settings.flattened)
    dev = examples_of(read_corpus(data, "meld", "dev"), text, CLASSES)
    start = meld_start(work, settings.rank) if model == "default" else {}
    device, state = Runtime(cores=usable_cores()).device, work / "adapter-state.safetensors"
    save_file(
        joined([fit_adapter(text, device, [epoch], dev, len(LABELS), settings, SEED, state, report, start)]), file
    )
    return file


if __name__ == "__main__":
    text_adapter(Path(sys.argv[1]), sys.argv[2])
