"""Text extractors."""

import json
from collections.abc import Sequence
from functools import partial
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.hashing import digest, file_digest
from erc_pipeline.core.networks.conversion import Blueprint
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import Vectors
from erc_pipeline.extractors.base import TextExtractor, Turn
from erc_pipeline.extractors.hub import NO_CODE, Pretrained, quiet_transformers
from erc_pipeline.extractors.text.tokens import DialogueTokenizer, require_vocabulary

if TYPE_CHECKING:
    from torch import nn

# Shows int8 layers which of their input channels are large. Those are much the same for any text.
CALIBRATION = [
    Turn(0, "Good morning. How was the trip?"),
    Turn(1, "Awful! We missed the train, and then it rained for 3 hours."),
    Turn(0, "Oh no, I'm so sorry."),
    Turn(1, "It's fine. I was worried about you, actually."),
    Turn(0, "Me? Why?"),
    Turn(1, "You never called back, and I thought that something had happened."),
    Turn(0, "Well, I have good news: they offered me the job!"),
    Turn(1, "That's wonderful, congratulations."),
]


class PretrainedText(Pretrained, TextExtractor):
    def versions(self) -> dict[str, object]:
        # Entries from release 0.1.0 may have been made with a missing tokenizer, or with another thread's adapter.
        return super().versions() | {"cache": 2}


def example_tokens(tokenizer: DialogueTokenizer, size: int) -> dict[str, np.ndarray]:
    """Of real text. On nonsense an encoder is so unstable that no rounded copy of it would pass its check."""
    [ids, *_] = next(tokenizer.batches([CALIBRATION])).inputs["input_ids"]
    return {
        "input_ids": np.tile(ids[: 5 * size], (size, 1)),
        "attention_mask": np.tri(size, 5 * size, 4 * size, dtype=np.int64),
    }


class EncoderText(PretrainedText):
    # Left at their defaults, these two are no part of a cache key.
    depth: PositiveInt | None = Field(default=None, exclude_if=not_)  # how many of the encoder's layers are run
    int8: bool = Field(default=False, exclude_if=not_)


def embed_turns(
    extractor: EncoderText, adapters: Path | None, dialogues: Sequence[Sequence[Turn]], runtime: Runtime
) -> list[Vectors]:
    """A turn's vector is the mean of its tokens in the encoder's last layer."""

    def build() -> "nn.Module":
        import torch

        from erc_pipeline.core.networks.int8 import to_int8
        from erc_pipeline.extractors.text.encoder import TextEncoder

        encoder = TextEncoder(extractor.folder(), extractor.depth, adapters)
        if not extractor.int8:
            return encoder
        inputs = next(tokenizer.batches([CALIBRATION])).inputs
        return to_int8(encoder, {name: torch.tensor(array) for name, array in inputs.items()})

    tokenizer = runtime.once(extractor, lambda: DialogueTokenizer(extractor.folder(), not extractor.reads_context))
    key, example = digest(extractor.cache_key()), partial(example_tokens, tokenizer)
    network = runtime.network(Blueprint(extractor.model, key, build, example, extractor.int8))
    # Padding moves a float's last bits, and rounding to int8 would turn that into a result that depends on its batch.
    batches = tokenizer.batches(dialogues, budget=1) if extractor.int8 else tokenizer.batches(dialogues)
    parts = (batch.pooling @ np.concatenate(network(**batch.inputs)) for batch in batches)
    return np.split(np.sum(list(parts), 0), np.cumsum([len(turns) for turns in dialogues[:-1]], dtype=int))


class TransformerText(EncoderText):
    """Any Hugging Face encoder, reading each utterance alone."""

    version: ClassVar[int] = 2

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        return embed_turns(self, None, dialogues, runtime)


class DialogueText(EncoderText):
    """Any Hugging Face encoder, reading each utterance in its dialogue, with optional LoRA adapters."""

    reads_context: ClassVar[bool] = True
    adapter: Path | None = Field(default=None, exclude=True)
    adapter_digest: str | None = None

    def pinned(self) -> Self:
        if self.adapter and not self.adapter.is_file():
            raise FileError(self.adapter, "this adapter file does not exist")
        return super().pinned().model_copy(update={"adapter_digest": self.adapter and file_digest(self.adapter)})

    def versions(self) -> dict[str, object]:
        return super().versions() if self.adapter else TextExtractor.versions(self)  # neither fault could reach it

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        return embed_turns(self, self.adapter, dialogues, runtime)


class SentenceText(PretrainedText):
    """Any sentence-transformers model. An utterance past its limit is read in pieces, and all of it counts."""

    needs: ClassVar[str] = "modules.json"

    def load(self, device: str) -> Any:
        from sentence_transformers import SentenceTransformer

        quiet_transformers()
        folder = self.folder()
        for module in json.loads((folder / self.needs).read_bytes()) if (folder / self.needs).exists() else ():
            if not module["type"].startswith("sentence_transformers."):
                raise ErcError(f"{self.model} needs code of its own ({module['type']}), which is never run.")
        network = SentenceTransformer(str(folder), device=device, local_files_only=True, model_kwargs=dict(NO_CODE))
        require_vocabulary(network.tokenizer.encode, folder)
        return network

    def embed(self, dialogues: Sequence[Sequence[Turn]], runtime: Runtime) -> list[Vectors]:
        network = runtime.once(self, lambda: self.load(runtime.device))
        texts = [turns[0].written().strip() for turns in dialogues]
        size = network.max_seq_length - 8  # room for special tokens
        pieces: list[list[str]] = []
        for text, ids in zip(texts, network.tokenizer(texts, add_special_tokens=False)["input_ids"], strict=True):
            cut = [network.tokenizer.decode(ids[start : start + size]) for start in range(0, len(ids), size)]
            pieces.append(cut if len(ids) > size else [text])
        vectors = iter(network.encode([piece for group in pieces for piece in group], show_progress_bar=False))
        means = (np.average([next(vectors) for _ in group], 0, list(map(len, group))) for group in pieces)
        return [mean[None].astype(np.float32) for mean in means]
