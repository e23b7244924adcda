"""BERT and RoBERTa on passes packed side by side, with no padding.

Importing transformers takes longer than reading a short recording's words, so the layers are written out here. They
keep its names for their weights, and a test holds them to its results.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from erc_pipeline.extractors.hub import settings_of
from erc_pipeline.extractors.linear import Linear

KINDS = ("bert", "camembert", "roberta", "xlm-roberta")


def is_plain_bert(folder: Path) -> bool:
    config = settings_of(folder)
    form = (config.get("hidden_act"), config.get("position_embedding_type", "absolute"))
    return config.get("model_type") in KINDS and form == ("gelu", "absolute") and (folder / "tokenizer.json").is_file()


def named(**parts: nn.Module) -> Any:
    return nn.ModuleDict(parts)


class AddAndNorm(nn.Module):
    def __init__(self, inputs: int, config: dict[str, Any]) -> None:
        super().__init__()
        self.dense = Linear(inputs, config["hidden_size"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config.get("layer_norm_eps", 1e-12))

    def forward(self, change: Tensor, x: Tensor) -> Tensor:
        result: Tensor = self.LayerNorm(x + self.dropout(self.dense(change)))
        return result


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        dim, self.heads = config["hidden_size"], config["num_attention_heads"]
        maps = nn.ModuleDict({name: Linear(dim, dim) for name in ("query", "key", "value")})
        self.attention = named(self=maps, output=AddAndNorm(dim, config))
        self.intermediate = named(dense=Linear(dim, config["intermediate_size"]))
        self.output = AddAndNorm(config["intermediate_size"], config)

    def forward(self, x: Tensor, lengths: list[int]) -> Tensor:
        """x: (1, tokens, dim). Each pass attends to itself alone."""
        maps = self.attention.self.values()
        parts = (project(x).unflatten(-1, (self.heads, -1)).transpose(1, 2).split(lengths, 2) for project in maps)
        heard = torch.cat([functional.scaled_dot_product_attention(*one) for one in zip(*parts, strict=True)], 2)
        x = self.attention.output(heard.transpose(1, 2).flatten(2), x)
        result: Tensor = self.output(functional.gelu(self.intermediate.dense(x)), x)
        return result


class Bert(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = settings_of(folder)
        self.dim: int = config["hidden_size"]
        self.first_position: int = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self.longest: int = config["max_position_embeddings"] - self.first_position
        with torch.device("meta"):
            self.encoder = named(layer=nn.ModuleList(Layer(config) for _ in range(config["num_hidden_layers"])))
            self.embeddings = named(LayerNorm=nn.LayerNorm(self.dim, config.get("layer_norm_eps", 1e-12)))
        stored = stored_weights(folder)
        if absent := self.state_dict().keys() - stored.keys():
            raise ValueError(f"{folder} has no weight {min(absent)}.")
        self.load_state_dict({name: stored[name] for name in self.state_dict()}, assign=True)
        for table in ("word", "position", "token_type"):
            self.embeddings[table] = nn.Embedding.from_pretrained(stored[f"embeddings.{table}_embeddings.weight"])

    def embedded(self, passes: Sequence[Sequence[int]]) -> Tensor:
        """(1, tokens, dim)"""
        tables, device = self.embeddings, self.embeddings.word.weight.device
        tokens = torch.tensor([[token for one in passes for token in one]], device=device)
        places = torch.cat([torch.arange(len(one), device=device) for one in passes]) + self.first_position
        result: Tensor = tables.LayerNorm(tables.word(tokens) + tables.token_type.weight[0] + tables.position(places))
        return result


def stored_weights(folder: Path) -> dict[str, Tensor]:
    """Under the names of a bare encoder, whatever head it was saved with. The first BERTs say gamma and beta."""
    weights = {}
    for file in folder.glob("model*.safetensors"):
        for name, value in load_file(file).items():
            bare = name.removeprefix("bert.").removeprefix("roberta.")
            weights[bare.replace(".gamma", ".weight").replace(".beta", ".bias")] = value.float()
    return weights
