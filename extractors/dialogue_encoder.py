"""A BERT-like encoder that reads whole dialogues, packed side by side with no padding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AutoModel, AutoTokenizer

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.hub import NO_CODE
from erc_pipeline.extractors.turns import Turn

MAX_TOKENS = 512
LORA_SCALE = 2.0


def packed_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, lengths: list[int], **_: Any
) -> tuple[Tensor, None]:
    """Each pass attends to itself alone. query, key, value: (1, heads, tokens, dim)."""
    passes = zip(query.split(lengths, 2), key.split(lengths, 2), value.split(lengths, 2), strict=True)
    return torch.cat([functional.scaled_dot_product_attention(*one) for one in passes], 2).transpose(1, 2), None


AttentionInterface.register("packed", packed_attention)


@dataclass(frozen=True)
class Tokens:
    """Dialogues as passes of at most MAX_TOKENS."""

    passes: list[list[int]]
    owners: list[int]  # for each token, its turn; -1 for the mark that opens a pass
    turns: int

    @property
    def lengths(self) -> list[int]:
        return [len(tokens) for tokens in self.passes]

    @staticmethod
    def join(parts: Sequence["Tokens"]) -> "Tokens":
        owners: list[int] = []
        turns = 0
        for part in parts:
            owners += [owner + turns if owner >= 0 else -1 for owner in part.owners]
            turns += part.turns
        return Tokens([tokens for part in parts for tokens in part.passes], owners, turns)


class DialogueEncoder:
    """Reads `<s> A: words</s> B: words</s>`. A turn's vector is the mean of its tokens in the last layer."""

    def __init__(self, folder: Path, device: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.network = AutoModel.from_pretrained(folder, dtype=torch.float32, **NO_CODE)
        if self.network.config.model_type not in {"bert", "camembert", "roberta", "xlm-roberta"}:
            raise ErcError(
                f"{folder}: a {self.network.config.model_type} model cannot read dialogue context. "
                'Name a BERT or RoBERTa model, or use extractor = "transformer".'
            )
        self.network.set_attn_implementation("packed")
        self.network.to(device).eval().requires_grad_(False)
        self.layers: nn.ModuleList = self.network.encoder.layer
        self.device = device

    def merge(self, adapter: Mapping[str, Tensor]) -> None:
        """Add a LoRA adapter into the weights, after which it costs nothing."""
        for name, down in adapter.items():
            if name.endswith(".lora_A.weight"):
                up = adapter[name.replace("lora_A", "lora_B")]
                weight = self.network.get_parameter(name.replace(".lora_A", ""))
                weight.addmm_(up.to(weight), down.to(weight), alpha=LORA_SCALE)

    def tokenize(self, turns: Sequence[Turn]) -> Tokens:
        """A turn that does not fit starts a new pass, and a very long one fills several: no word is dropped."""
        opening, closing = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        written = [turn.written() for turn in turns]
        encoded = self.tokenizer(written, add_special_tokens=False, split_special_tokens=True, verbose=False)
        passes: list[list[int]] = []
        owners: list[int] = []
        for index, tokens in enumerate(encoded["input_ids"]):
            for first in range(0, max(1, len(tokens)), MAX_TOKENS - 2):
                piece = [*tokens[first : first + MAX_TOKENS - 2], closing]
                if not passes or len(passes[-1]) + len(piece) > MAX_TOKENS:
                    passes.append([opening])
                    owners.append(-1)
                passes[-1] += piece
                owners += [index] * len(piece)
        return Tokens(passes, owners, len(turns))

    def lower(self, tokens: Tokens, layers: int) -> Tensor:
        """The output of the first `layers` layers: (1, tokens, dim)."""
        embedded = [self.network.embeddings(torch.tensor([one], device=self.device)) for one in tokens.passes]
        hidden = torch.cat(embedded, 1)
        for layer in self.layers[:layers]:
            hidden = layer(hidden, lengths=tokens.lengths)
        return hidden

    def upper(self, hidden: Tensor, tokens: Tokens, first_layer: int) -> Tensor:
        """Run the remaining layers and pool: (turns, dim)."""
        for layer in self.layers[first_layer:]:
            hidden = layer(hidden, lengths=tokens.lengths)
        owners = torch.tensor(tokens.owners, device=self.device)
        member = (torch.arange(tokens.turns, device=self.device)[:, None] == owners).to(hidden)  # (turns, tokens)
        return (member @ hidden[0] / member.sum(1, keepdim=True)).float()

    @torch.inference_mode()
    def embed(self, dialogues: Sequence[Sequence[Turn]]) -> list[Tensor]:
        tokens = Tokens.join([self.tokenize(turns) for turns in dialogues])
        vectors = self.upper(self.lower(tokens, 0), tokens, 0)
        return list(vectors.cpu().split([len(turns) for turns in dialogues]))
