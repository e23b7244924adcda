"""Label a conversation as it happens. Each utterance is the last of a short dialogue that `label` reads."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.limits import MAX_TABLE_BYTES
from erc_pipeline.core.records import MemoryFile
from erc_pipeline.core.results import LabelledUtterance, Labels
from erc_pipeline.core.text_files import read_bytes
from erc_pipeline.dag.cache import Cache, MemoryCache
from erc_pipeline.inputs.memory import Audio, Row, Rows, wav_file

# The past that is read with each utterance. The text encoder reads it again each time, so it decides the delay.
PAST_UTTERANCES, PAST_CHARACTERS = 9, 500
REMEMBERED_ENTRIES = 256  # enough that no sound in that past is decoded, transcribed or embedded twice


class Live:
    """One conversation. It is held in memory, and nothing of it is stored."""

    def __init__(self, label: Callable[[Rows, Cache], Labels]) -> None:
        self._label, self._cache = label, MemoryCache(REMEMBERED_ENTRIES)
        self._past: list[tuple[Row, int]] = []  # each row, and the length of its text
        self.count = 0  # of the utterances so far
        self._lock = threading.Lock()

    def add(
        self, *, speaker: str | None = None, text: str | None = None, audio: Audio | str | Path | None = None
    ) -> LabelledUtterance:
        """Return the utterance with its final label. Audio with no text is transcribed."""
        if text is None and audio is None:
            raise ErcError("Give an utterance its text, its audio or both.")
        with self._lock:
            name = f"utterance {self.count}"
            sound = None
            if isinstance(audio, str | os.PathLike):  # the caller may reuse the file for the next one
                sound = MemoryFile.of(f"{name} ({audio})", read_bytes(Path(audio), MAX_TABLE_BYTES))
            elif audio is not None:
                sound = wav_file(audio, name)
            new = {"speaker": speaker, "text": text, "audio": sound}
            result = self._label(Rows.of([*(row for row, _ in self._past), new], "live"), self._cache)
            if result.failures:
                raise ErcError(f"{result.failures[0].file}: {result.failures[0].reason}")
            utterance = replace(result.utterances[-1], id=str(self.count))
            self.count += 1
            self._past.append((new, len(utterance.text or "")))
            while len(self._past) > PAST_UTTERANCES or sum(length for _, length in self._past) > PAST_CHARACTERS:
                del self._past[0]
            return utterance
