"""Text extractors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from erc_pipeline.content import file_digest
from erc_pipeline.errors import ErcError, FileError
from erc_pipeline.extractors.base import Runtime, TextExtractor, Vectors
from erc_pipeline.extractors.hub import NO_CODE, Pretrained, quiet_transformers
from erc_pipeline.extractors.turns import Turn

if TYPE_CHECKING:
    from erc_pipeline.extractors.dialogue_encoder import DialogueEncoder


class DialogueText(Pretrained, TextExtractor):
    """A BERT or RoBERTa model that reads each utterance in its dialogue, with an optional LoRA adapter."""

    reads_context: ClassVar[bool] = True
    adapter: Path | None = Field(default=None, exclude=True)
    adapter_digest: str | None = None

    def pinned(self) -> Self:
        if self.adapter and not self.adapter.is_file():
            raise FileError(self.adapter, "this adapter file does not exist")
        return super().pinned().model_copy(update={"adapter_digest": self.adapter and file_digest(self.adapter)})

    def encoder(self, runtime: Runtime) -> "DialogueEncoder":
        from safetensors.torch import load_file

        from erc_pipeline.extractors.dialogue_encoder import DialogueEncoder

        encoder = DialogueEncoder(self.folder(), runtime.device)
        if self.adapter:
            encoder.adapt(load_file(self.adapter))
        return encoder

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        return runtime.once((self, runtime.device), lambda: self.encoder(runtime)).embed(dialogues)


class UtteranceText(Pretrained, TextExtractor):
    """Reads each utterance alone. One that is past the model's limit is read in pieces, and all of it counts."""

    def load(self, device: str) -> tuple[Any, Any, int]:
        """The network, its tokenizer and the most tokens that it reads."""
        raise NotImplementedError

    def encode(self, network: Any, tokenizer: Any, texts: list[str]) -> Vectors:
        raise NotImplementedError

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        quiet_transformers()
        device = runtime.device
        network, tokenizer, limit = runtime.once((self, device), lambda: self.load(device))
        texts = [Turn(None, turns[0].text).written().strip() for turns in dialogues]
        size = limit - 8  # room for special tokens
        pieces: list[list[str]] = []
        for text, tokens in zip(texts, tokenizer(texts, add_special_tokens=False)["input_ids"], strict=True):
            cut = [tokenizer.decode(tokens[at : at + size]) for at in range(0, len(tokens), size)]
            pieces.append(cut if len(tokens) > size else [text])
        vectors = iter(self.encode(network, tokenizer, [piece for group in pieces for piece in group]))
        return [
            np.average([next(vectors) for _ in group], 0, list(map(len, group)))[None].astype(np.float32)
            for group in pieces
        ]


class TransformerText(UtteranceText):
    """Any Hugging Face encoder: the mean of the last layer's tokens."""

    version: ClassVar[int] = 2

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        from erc_pipeline.extractors.bert import is_plain_bert
        from erc_pipeline.extractors.dialogue_encoder import DialogueEncoder

        folder, device = self.folder(), runtime.device
        if not runtime.once(folder, lambda: is_plain_bert(folder)):
            return super().embed(dialogues, runtime)
        return runtime.once((self, device), lambda: DialogueEncoder(folder, device, alone=True)).embed(dialogues)

    def load(self, device: str) -> tuple[Any, Any, int]:
        import torch
        from transformers import AutoModel, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(self.folder(), trust_remote_code=False)
        network = AutoModel.from_pretrained(self.folder(), dtype=torch.float32, **NO_CODE)
        encoder = network.get_encoder() if network.config.is_encoder_decoder else network
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return encoder.to(device).eval(), tokenizer, min(512, tokenizer.model_max_length)

    def encode(self, network: Any, tokenizer: Any, texts: list[str]) -> Vectors:
        import torch

        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(network.device)
        with torch.inference_mode():
            hidden = network(**tokens).last_hidden_state  # (texts, tokens, dim)
        is_real = tokens["attention_mask"][..., None]
        vectors: Vectors = ((hidden * is_real).sum(1) / is_real.sum(1)).cpu().numpy()
        return vectors


class SentenceText(UtteranceText):
    """Any sentence-transformers model."""

    def load(self, device: str) -> tuple[Any, Any, int]:
        from sentence_transformers import SentenceTransformer

        modules = self.folder() / "modules.json"
        for module in json.loads(modules.read_bytes()) if modules.exists() else ():
            if not module["type"].startswith("sentence_transformers."):
                raise ErcError(f"{self.model} needs code of its own ({module['type']}), which is never run.")
        network = SentenceTransformer(
            str(self.folder()), device=device, local_files_only=True, model_kwargs=dict(NO_CODE)
        )
        return network, network.tokenizer, network.max_seq_length

    def encode(self, network: Any, tokenizer: Any, texts: list[str]) -> Vectors:
        return np.asarray(network.encode(texts, show_progress_bar=False), np.float32)
