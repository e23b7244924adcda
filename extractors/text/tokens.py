"""Dialogues as token ids, cut into sequences that fit the encoder and padded into batches."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.windows import batches
from erc_pipeline.extractors.base import Turn
from erc_pipeline.extractors.hub import quiet_transformers, settings_of

LONGEST = 512  # tokens
TOKENS_IN_BATCH = 512
NO_TURN = -1


class TokenBatch(NamedTuple):
    inputs: dict[str, np.ndarray]  # input_ids and attention_mask: (sequences, tokens)
    pooling: np.ndarray  # (turns, sequences * tokens): each token's share in each turn's mean


class DialogueTokenizer:
    """Writes `<s> A: words</s> B: words</s>`, with whichever special tokens the model has."""

    def __init__(self, folder: Path, alone: bool = False) -> None:
        """`alone` writes single turns as the model's makers do: with no space before, and the opening token counted."""
        from tokenizers import Tokenizer

        if (folder / "tokenizer.json").is_file():
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        else:
            from transformers import AutoTokenizer

            quiet_transformers()
            self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # a "</s>" that someone says is only text
        require_vocabulary(lambda text: self.tokenizer.encode(text).ids, folder)
        example = self.tokenizer.encode("a")
        first, count = example.special_tokens_mask.index(0), example.special_tokens_mask.count(0)
        self.opening, self.closing, self.alone = example.ids[:first], example.ids[first + count :], alone
        config = settings_of(folder)
        self.padding = config.get("pad_token_id") or 0
        self.longest = min(LONGEST, config.get("max_position_embeddings", LONGEST))

    def sequences(self, turns: Sequence[Turn], first_turn: int) -> list[list[tuple[int, int]]]:
        """Each token's id and turn. A turn that does not fit starts a new sequence, and a long one fills several."""
        room = self.longest - len(self.opening) - len(self.closing)
        found: list[list[tuple[int, int]]] = []
        for index, turn in enumerate(turns, first_turn):
            text = turn.written().strip() if self.alone else turn.written()
            ids = self.tokenizer.encode(text, add_special_tokens=False).ids
            for start in range(0, max(1, len(ids)), room):
                piece = [(token, index) for token in (*ids[start : start + room], *self.closing)]
                if not found or len(found[-1]) + len(piece) > self.longest:
                    found.append([(token, index if self.alone else NO_TURN) for token in self.opening])
                found[-1] += piece
        return found

    def batches(self, dialogues: Sequence[Sequence[Turn]], budget: int = TOKENS_IN_BATCH) -> Iterator[TokenBatch]:
        """Turns are numbered through all the dialogues. The sum of `pooling @ hidden` gives their vectors."""
        *firsts, count = np.cumsum([0, *map(len, dialogues)]).tolist()
        sequences = [found for pair in zip(dialogues, firsts, strict=True) for found in self.sequences(*pair)]
        sizes = np.bincount([turn for found in sequences for _, turn in found if turn != NO_TURN], minlength=count)
        for batch in batches(sequences, len, budget):
            width = len(batch[-1])
            padded = np.array([found + [(self.padding, NO_TURN)] * (width - len(found)) for found in batch], np.int64)
            mask = np.array([np.arange(width) < len(found) for found in batch], np.int64)
            pooling = (np.arange(count)[:, None] == padded[..., 1].ravel()) / sizes[:, None].clip(1)
            yield TokenBatch({"input_ids": padded[..., 0], "attention_mask": mask}, pooling.astype(np.float32))


def require_vocabulary(encode: Callable[[str], list[int]], folder: Path) -> None:
    """With no tokenizer files, transformers makes one of special tokens alone, and every text gets the same vector."""
    if encode("a 1") == encode("b 2"):
        raise ErcError(f"{folder} has no tokenizer files. Download the model whole, or copy them in.")
