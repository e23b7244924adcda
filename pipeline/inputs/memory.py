"""Input that a program holds in memory. Rows become a table, and samples become a WAV file that is never written."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.records import AudioSource, Dialogue, MemoryFile
from erc_pipeline.inputs.tables import Line, Table, cell_text, column

Audio = tuple[ArrayLike, int]  # samples, and their rate
Row = Mapping[str, Any]
Input = str | os.PathLike[str] | Audio | Row | Iterable[Any]  # the last may be a DataFrame
ROW_NUMBER = "#"  # a column that leads from each utterance back to its row
MOST_CHANNELS = 8


def wav_file(audio: Any, name: str) -> MemoryFile:
    """It is decoded as any file is, so samples and the file that they came from give the same result."""
    from scipy.io import wavfile

    try:
        samples, rate = (audio["array"], audio["sampling_rate"]) if isinstance(audio, Mapping) else audio
        samples = np.asarray(samples)
        if not isinstance(rate, Real) or samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
            raise TypeError
    except (KeyError, TypeError, ValueError):
        raise ErcError(f"{name}: give audio as (samples, rate), such as (numpy.zeros(16000), 16000).") from None
    if not 1000 <= float(rate) <= 768_000:
        raise ErcError(f"{name}: the rate must be in samples a second, such as 16000, not {rate}.")
    if samples.ndim == 2 and min(samples.shape) > MOST_CHANNELS:
        raise ErcError(f"{name}: an array of shape {samples.shape} is not one recording's samples and channels.")
    if samples.ndim == 2 and len(samples) < samples.shape[1]:
        samples = samples.T if samples.size else samples.ravel()
    if samples.dtype not in (np.uint8, np.int16, np.int32):
        was_16_bit = np.abs(samples).max(initial=0) > 100  # as a list of integers, or after a cast
        samples = (samples / 2**15 if was_16_bit else samples).astype(np.float32)
    wavfile.write(stream := io.BytesIO(), round(float(rate)), samples)
    return MemoryFile.of(name, stream.getvalue(), len(samples) / float(rate))


def is_blank(value: object) -> bool:
    """None, an empty string, or what pandas puts in an empty cell."""
    return not value if isinstance(value, str) else value is None or (np.isscalar(value) and value != value)


@dataclass(frozen=True, eq=False)
class Rows:
    name: Path  # for messages
    table: Table
    audio: dict[str, Path]  # by row number

    @staticmethod
    def of(rows: Sequence[Row], name: str) -> "Rows":
        names = {ROW_NUMBER: ROW_NUMBER} | {column(str(key)): str(key) for row in rows for key in row}
        has_audio = names.pop("audio", None)
        if not has_audio and not names.keys() & {"text", "file", "utterance"}:
            raise FileError(name, "has no column 'text', 'audio' or 'file'; name the one that holds the words 'text'")
        names.setdefault("text", "text")
        lines, audio, files = [], {}, {}
        for number, row in enumerate(rows):
            cells = {column(str(key)): value for key, value in row.items() if not is_blank(value)}
            if (sound := cells.pop("audio", None)) is not None:
                key = id(sound[0] if isinstance(sound, tuple) and sound else sound)  # rows may share one recording
                if key not in files:
                    files[key] = audio_file(sound, f"{name}, row {number}")
                audio[str(number)] = files[key]
            if not isinstance(words := cells.get("text", ""), str | Real):
                raise FileError(
                    name, f"row {number}: its text is of type {type(words).__name__}; give one string a row"
                )
            texts = {key: cell_text(value).strip() for key, value in cells.items()}
            lines.append((Line(number, ""), dict.fromkeys(names, "") | texts | {ROW_NUMBER: str(number)}))
        return Rows(Path(name), Table(names, lines), audio)

    def attach_audio(self, dialogues: Iterable[Dialogue]) -> None:
        """A row's times cut its audio, unless that is a clip of its own and they are the conversation's."""
        uses = Counter(self.audio.values())
        for utterance in (row for dialogue in dialogues for row in dialogue.utterances):
            if file := self.audio.get(utterance.extra.pop(ROW_NUMBER, "")):
                last = utterance.end or utterance.start or 0
                is_clip = isinstance(file, MemoryFile) and uses[file] == 1 and last > file.seconds
                utterance.audio = AudioSource(file) if is_clip else AudioSource(file, utterance.start, utterance.end)


def audio_file(audio: object, name: str) -> Path:
    if isinstance(audio, Path):
        return audio
    return Path(audio) if isinstance(audio, str | os.PathLike) else wav_file(audio, name)


def sources(inputs: Iterable[Input]) -> list[Path | Rows]:
    """What a call was given, as paths, files in memory and tables."""
    names: Counter[str] = Counter()

    def named(kind: str) -> str:
        names[kind] += 1
        return kind if names[kind] == 1 else f"{kind}-{names[kind]}"

    def unpacked(given: Any) -> Iterator[Path | Rows]:
        if isinstance(given, str | os.PathLike):
            yield Path(given)
        elif isinstance(given, Mapping):
            yield wav_file(given, named("audio")) if "sampling_rate" in given else Rows.of([given], named("rows"))
        elif hasattr(given, "columns") and hasattr(given, "notna"):  # a DataFrame; pandas is slow to import
            if len(given):
                yield Rows.of(given.astype(object).where(given.notna(), None).to_dict("records"), named("rows"))
        elif not isinstance(given, Iterable) or isinstance(given, bytes | io.IOBase) or is_numbers(given):
            raise ErcError(
                f"An input of type {type(given).__name__} cannot be read. "
                "Give a path, a DataFrame, a list of dicts, or audio as (samples, rate)."
            )
        elif len(items := list(given)) == 2 and any(isinstance(item, Real) for item in items):
            yield wav_file(items, named("audio"))
        elif items and all(isinstance(item, Mapping) and "sampling_rate" not in item for item in items):
            yield Rows.of(items, named("rows"))
        else:
            yield from (source for item in items for source in unpacked(item))

    return [source for given in inputs for source in unpacked(given)]


def is_numbers(given: object) -> bool:
    return hasattr(given, "shape") and np.asarray(given).dtype.kind in "iuf"
