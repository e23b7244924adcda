"""What the readers find and the stages fill in. One video is a corpus of one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.limits import MAX_UTTERANCE_SECONDS

MODALITIES = ("text", "audio", "visual")
DIMENSIONS = ("valence", "arousal")  # of affect, each from -1 to 1
SPLITS = ("train", "dev", "test")
Vectors = NDArray[np.float32]


class MemoryFile(type(Path())):  # type: ignore[misc]  # Path itself cannot be subclassed before Python 3.12
    """Media that a program holds in memory. It goes wherever a file does, and its path is only a name for messages."""

    data: bytes
    seconds: float  # 0 where that is not known

    @staticmethod
    def of(name: str, data: bytes, seconds: float = 0.0) -> "MemoryFile":
        file = MemoryFile(name)
        file.data, file.seconds = data, seconds
        return file

    def __reduce__(self) -> tuple[object, ...]:
        return MemoryFile.of, (str(self), self.data, self.seconds)


class AudioSource(NamedTuple):
    file: Path
    start: float | None = None  # seconds on a player's clock; None is the start of the file
    end: float | None = None  # None is its end
    channel: int | None = None  # None mixes all channels
    track: int | None = None  # None is the default track


class VideoSource(NamedTuple):
    file: Path
    start: float | None = None
    end: float | None = None
    region: tuple[float, float] = (0.0, 1.0)  # left and right edges, as shares of the width


class Missing(NamedTuple):
    """Stands where a result would, with the reason why there is none."""

    reason: str

    @staticmethod
    def too_long() -> "Missing":
        return Missing(f"longer than the limit of {MAX_UTTERANCE_SECONDS:.0f} s for one utterance")


class Word(NamedTuple):
    start: float
    end: float
    text: str  # with its leading space, in languages that have one
    language: str | None = None
    speaker: str | None = None


class Cue(NamedTuple):
    """One line of a transcript, or one speaker's turn."""

    start: float | None
    end: float | None
    speaker: str | None
    text: str
    language: str | None = None
    source: AudioSource | None = None  # where its speaker has a microphone of their own
    words: Sequence[Word] = ()
    emotion: str | None = None  # only ever a person's label


class Transcript(NamedTuple):
    cues: list[Cue]
    layout: str
    left_out: Sequence[str] = ()  # titles, footers, and tiers that are not speech


class ClipChoice(NamedTuple):
    """A corpus's clip that has twins, or may be far too long. The right one lasts about `seconds`."""

    files: tuple[Path, ...]
    seconds: float
    longest: float


@dataclass(slots=True, eq=False)
class Utterance:
    id: str
    text: str | None = None
    speaker: str | None = None
    emotion: str | None = None  # only ever a person's label
    start: float | None = None
    end: float | None = None
    audio: AudioSource | None = None
    video: VideoSource | None = None
    language: str | None = None
    place: str = ""  # where it was read, for messages
    extra: dict[str, str] = field(default_factory=dict)
    ratings: dict[str, float] = field(default_factory=dict)  # people's, for any of DIMENSIONS
    clips: ClipChoice | None = None
    sentiment: str | None = None  # MELD's, which its feature files carry
    given: dict[str, Vectors] | None = None  # vectors that came with the input
    # Filled in by the stages.
    words: Sequence[Word] = ()  # with their times, where they were recognised
    vectors: dict[str, Vectors] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    probabilities: dict[str, Vectors] = field(default_factory=dict)  # "all", and each modality alone
    affect: dict[str, float] = field(default_factory=dict)  # the model's, for those DIMENSIONS that it has
    model: str | None = None

    @property
    def file(self) -> Path | None:
        source = self.video or self.audio
        return source.file if source else None

    @property
    def rated(self) -> tuple[float, ...]:
        """The ratings in the order of DIMENSIONS, with NaN for any that it lacks."""
        return tuple(self.ratings.get(name, np.nan) for name in DIMENSIONS)

    def use_media(self, file: Path, sound: AudioSource | None = None) -> None:
        self.audio = (sound or AudioSource(file))._replace(start=self.start, end=self.end)
        self.video = VideoSource(file, self.start, self.end)

    def mask_media(self, reason: str) -> None:
        self.audio = self.video = None
        self.missing |= {"audio": reason, "visual": reason}


@dataclass(eq=False)
class Recording:
    """One file that holds a whole dialogue."""

    file: Path
    transcript: Path | None = None
    cues: list[Cue] | None = None  # with the times that the transcript states; None if there is none
    turns: list[Cue] | None = None  # who speaks when, from an RTTM file
    duration: float | None = None  # None while it is not known to be readable
    channels: int = 0
    participants: dict[Path, str] = field(default_factory=dict)  # each one's own sound file, and their name
    may_be_notes: bool = False  # the transcript is a namesake with no names or times


@dataclass(eq=False)
class Dialogue:
    id: str
    utterances: list[Utterance] = field(default_factory=list)
    split: str | None = None
    recording: Recording | None = None
    find_speakers: bool = False  # by voice, when nothing names them
    transcript: Path | None = None  # where its cues were read

    def take_cues(self, cues: list[Cue], place: Path) -> None:
        self.utterances, self.transcript = [], place
        for index, cue in enumerate(cues):
            utterance = Utterance(
                str(index), cue.text, cue.speaker, cue.emotion, cue.start, cue.end, language=cue.language
            )
            utterance.place, utterance.words = f"{place}, utterance {index}", cue.words
            if self.recording and cue.start is not None:
                utterance.use_media(self.recording.file, cue.source)
            self.utterances.append(utterance)


@dataclass(frozen=True)
class Failure:
    file: str
    reason: str


@dataclass(eq=False)
class Corpus:
    dialogues: list[Dialogue] = field(default_factory=list)
    as_read: list[Dialogue] = field(default_factory=list)  # before any shard or split was chosen
    failures: list[Failure] = field(default_factory=list)
    failed_files: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the corpus's own classes, in its own order
    kind: str | None = None  # "meld" or "iemocap", where it is one
    inputs: set[Path] = field(default_factory=set)  # tables and transcripts that were read
    transcripts: dict[Path, Transcript] = field(default_factory=dict)
    passed_over: dict[Path, str] = field(default_factory=dict)  # with the cause

    def utterances(self) -> Iterator[Utterance]:
        return (utterance for dialogue in self.dialogues for utterance in dialogue.utterances)

    def recordings(self) -> Iterator[tuple[Dialogue, Recording]]:
        return ((dialogue, dialogue.recording) for dialogue in self.dialogues if dialogue.recording)

    def use_track(self, track: int | None) -> None:
        for utterance in self.utterances() if track is not None else ():
            utterance.audio = utterance.audio and utterance.audio._replace(track=track)

    def mask_rest(self, modalities: Iterable[str], reason: str) -> None:
        """Give the reason wherever an utterance has neither a vector nor a reason."""
        for modality in modalities:
            for utterance in (row for row in self.utterances() if modality not in row.vectors):
                utterance.missing.setdefault(modality, reason)

    def fail(self, error: FileError) -> None:
        if error.file not in self.failed_files:
            self.failed_files.add(error.file)
            self.failures.append(Failure(error.file, error.reason))

    def files(self) -> set[Path]:
        """Everything of the user's that this corpus reads."""
        sources = (source for row in self.utterances() for source in (row.audio, row.video) if source)
        unread = {Path(failure.file) for failure in self.failures}
        recordings = {file for _, each in self.recordings() for file in (each.file, *each.participants)}
        files = self.inputs | unread | recordings | {source.file for source in sources}
        return {file for file in files if not isinstance(file, MemoryFile)}

    def require_something(self) -> None:
        """Stop if every input has failed. A recording with no speech is a result."""
        failed = self.failed_files
        silent = any(not dialogue.utterances for dialogue in self.dialogues)
        if failed and not silent and not any(row.text or str(row.file) not in failed for row in self.utterances()):
            raise ErcError("\n".join(f"{failure.file}: {failure.reason}" for failure in self.failures))
