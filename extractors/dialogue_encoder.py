"""A BERT-like encoder that reads whole dialogues, packed side by side with no padding."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import Vectors
from erc_pipeline.extractors.bert import Bert, is_plain_bert
from erc_pipeline.extractors.turns import Turn

LORA_SCALE = 2.0
LowRanks = dict[str, tuple[Tensor, Tensor]]  # one adapter: down and up, by the name of the linear map


def add_low_rank(down: Tensor, up: Tensor, module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
    output[0].addmm_(inputs[0][0] @ down.T, up.T, alpha=LORA_SCALE)


@dataclass(frozen=True)
class Tokens:
    """Dialogues as passes that each fit the encoder."""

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
    """Reads `<s> A: words</s> B: words</s>`. A turn's vector is the mean of its tokens in the last layer.

    With several adapters, it is the mean of what each one gives.
    """

    def __init__(self, folder: Path, device: str, alone: bool = False) -> None:
        """`alone` reads single turns as the model's makers do: with no space before, and the opening mark counted."""
        if not is_plain_bert(folder):
            raise ErcError(
                f"{folder}: only a BERT or RoBERTa model with a tokenizer.json can read dialogue context. "
                'Name one, or use extractor = "transformer".'
            )
        self.network = Bert(folder).to(device).eval().requires_grad_(False)
        self.layers: nn.ModuleList = self.network.encoder.layer
        self.device, self.alone = device, alone
        self.adapters: list[LowRanks] = [{}]
        self.shared_layers = 0  # below every adapter
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # a "</s>" that someone says is only text
        self.opening, self.closing = self.tokenizer.encode("").ids

    def adapt(self, weights: Mapping[str, Tensor]) -> None:
        """Take LoRA adapters. A file with several has "1/", "2/" and so on before the later ones' names."""
        adapters: dict[str, LowRanks] = {}
        for key in (key.removesuffix(".lora_A.weight") for key in weights if key.endswith(".lora_A.weight")):
            number, _, name = key.rpartition("/")
            down, up = (weights[f"{key}.lora_{side}.weight"].to(self.device, torch.float32) for side in "AB")
            adapters.setdefault(number, {})[name] = (down, up)
        if not adapters:
            raise ValueError("the adapter file holds no LoRA weights.")
        self.adapters = list(adapters.values())
        self.shared_layers = min(int(name.split(".")[2]) for adapter in self.adapters for name in adapter)

    def tokenize(self, turns: Sequence[Turn]) -> Tokens:
        """A turn that does not fit starts a new pass, and a very long one fills several: no word is dropped."""
        opening, closing, longest = self.opening, self.closing, self.network.longest
        passes: list[list[int]] = []
        owners: list[int] = []
        for index, turn in enumerate(turns):
            text = turn.written().strip() if self.alone else turn.written()
            tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
            for first in range(0, max(1, len(tokens)), longest - 2):
                piece = [*tokens[first : first + longest - 2], closing]
                if not passes or len(passes[-1]) + len(piece) > longest:
                    passes.append([opening])
                    owners.append(index if self.alone else -1)
                passes[-1] += piece
                owners += [index] * len(piece)
        return Tokens(passes, owners, len(turns))

    def lower(self, tokens: Tokens, layers: int) -> Tensor:
        """The output of the first `layers` layers: (1, tokens, dim)."""
        hidden = self.network.embedded(tokens.passes)
        for layer in self.layers[:layers]:
            hidden = layer(hidden, tokens.lengths)
        return hidden

    def upper(self, hidden: Tensor, tokens: Tokens, first_layer: int) -> Tensor:
        """Run the remaining layers and pool: (turns, dim)."""
        for layer in self.layers[first_layer:]:
            hidden = layer(hidden, tokens.lengths)
        owners = torch.tensor(tokens.owners, device=self.device)
        member = (torch.arange(tokens.turns, device=self.device)[:, None] == owners).to(hidden)  # (turns, tokens)
        return (member @ hidden[0] / member.sum(1, keepdim=True)).float()

    @torch.inference_mode()
    def embed(self, dialogues: Sequence[Sequence[Turn]]) -> list[Vectors]:
        tokens = Tokens.join([self.tokenize(turns) for turns in dialogues])
        hidden, vectors = self.lower(tokens, self.shared_layers), []
        for adapter in self.adapters:
            with ExitStack() as hooks:  # adding an adapter into the weights would copy them, which takes seconds
                for name, pair in adapter.items():
                    linear = self.network.get_submodule(name)
                    hooks.enter_context(linear.register_forward_hook(partial(add_low_rank, *pair)))
                vectors.append(self.upper(hidden, tokens, self.shared_layers))
        return [one.numpy() for one in torch.stack(vectors).mean(0).cpu().split(list(map(len, dialogues)))]
