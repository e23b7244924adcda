"""Any transformers encoder, with its LoRA adapters merged into the weights."""

import copy
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from erc_pipeline.extractors.hub import pretrained

LORA_SCALE = 2  # alpha over rank
DOWN = ".lora_A.weight"


def base_encoder(folder: Path, depth: int | None) -> nn.Module:
    network = pretrained(folder, num_hidden_layers=depth) if depth else pretrained(folder)
    network.config.use_cache = False
    encoder: nn.Module = network.get_encoder() if network.config.is_encoder_decoder else network
    return encoder


def read_adapters(file: Path) -> list[dict[str, Tensor]]:
    """A file with several adapters has "1/", "2/" and so on before the later ones' names."""
    adapters: dict[str, dict[str, Tensor]] = {}
    for key, weight in load_file(file).items():
        number, _, name = key.rpartition("/")
        if ".lora_" in name:
            adapters.setdefault(number, {})[name] = weight.float()
    if not adapters:
        raise ValueError(f"{file} holds no LoRA weights.")
    return list(adapters.values())


def merged(base: nn.Module, adapter: Mapping[str, Tensor]) -> nn.Module:
    """A copy of `base` with the adapter in its weights. The weights that it leaves alone are shared."""
    from peft import LoraConfig, get_peft_model, set_peft_model_state_dict

    targets = [name.removesuffix(DOWN) for name in adapter if name.endswith(DOWN)]
    rank = len(adapter[targets[0] + DOWN])
    shared = {id(value): value for name, value in base.named_parameters() if name.rpartition(".")[0] not in targets}
    config = LoraConfig(r=rank, lora_alpha=LORA_SCALE * rank, target_modules=targets)
    adapted = get_peft_model(copy.deepcopy(base, shared), config)
    set_peft_model_state_dict(adapted, {f"base_model.model.{name}": weight for name, weight in adapter.items()})
    network: nn.Module = adapted.merge_and_unload()
    return network


class TextEncoder(nn.Module):
    """The last layer's output, averaged over the adapters. In ONNX, the layers that they share run once."""

    def __init__(self, folder: Path, depth: int | None, adapters: Path | None) -> None:
        super().__init__()
        base = base_encoder(folder, depth)
        self.members = nn.ModuleList([merged(base, lora) for lora in read_adapters(adapters)] if adapters else [base])

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        # (sequences, tokens) to (sequences, tokens, dim)
        outputs = [member(input_ids=input_ids, attention_mask=attention_mask) for member in self.members]
        return torch.stack([output.last_hidden_state for output in outputs]).mean(0)
