"""What the readers find and the stages fill in. One video is a corpus of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from erc_pipeline.errors import FileError
from erc_pipeline.extractors.sentences import Word
from erc_pipeline.sources import AudioSource, VideoSource

SPLITS = ("train", "dev", "test")


class Cue(NamedTuple):
    """One line of a transcript, or one speaker's turn."""

    start: float | None
    end: float | None
    speaker: str | None
    text: str
    language: str | None = None
    channel: int | None = None
    words: Sequence[Word] = ()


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
    clips: ClipChoice | None = None
    given: dict[str, NDArray[np.float32]] | None = None  # vectors that came with the input
    # Filled in by the stages.
    words: Sequence[Word] = ()  # with their times, where they were recognised
    vectors: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    scores: dict[str, NDArray[np.float32]] = field(default_factory=dict)  # "all", and each modality alone

    @property
    def file(self) -> Path | None:
        source = self.video or self.audio
        return source.file if source else None

    def use_media(self, file: Path, channel: int | None = None) -> None:
        self.audio = AudioSource(file, self.start, self.end, channel)
        self.video = VideoSource(file, self.start, self.end)

    def mask_media(self, reason: str) -> None:
        self.audio = self.video = None
        self.missing |= {"audio": reason, "visual": reason}


@dataclass(eq=False)
class Recording:
    """One file that holds a whole dialogue."""

    file: Path
    transcript: Path | None = None
    cues: list[Cue] | None = None  # None until some transcript is found or made
    turns: list[Cue] | None = None  # who speaks when, from an RTTM file or from the channels
    duration: float | None = None  # None while it is not known to be readable
    channels: int = 0
    speaker_on_each_channel: bool = False

    @property
    def needs_recognition(self) -> bool:
        return self.cues is None or any(cue.start is None for cue in self.cues)


@dataclass(eq=False)
class Dialogue:
    id: str
    utterances: list[Utterance] = field(default_factory=list)
    split: str | None = None
    recording: Recording | None = None
    find_speakers: bool = False  # by voice, when nothing names them

    def take_cues(self, cues: list[Cue], place: Path) -> None:
        self.utterances = []
        for index, cue in enumerate(cues):
            utterance = Utterance(str(index), cue.text, cue.speaker, None, cue.start, cue.end, language=cue.language)
            utterance.place, utterance.words = f"{place}, utterance {index}", cue.words
            if self.recording and cue.start is not None:
                utterance.use_media(self.recording.file, cue.channel)
            self.utterances.append(utterance)


@dataclass(frozen=True)
class Failure:
    file: str
    reason: str


@dataclass(eq=False)
class Corpus:
    dialogues: list[Dialogue] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    failed_files: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the corpus's own classes, in its own order
    kind: str | None = None  # "meld" or "iemocap", where it is one
    inputs: set[Path] = field(default_factory=set)  # tables and transcripts that were read
    scratch: dict[str, Any] = field(default_factory=dict)  # what one stage leaves for the next

    def utterances(self) -> Iterator[Utterance]:
        return (utterance for dialogue in self.dialogues for utterance in dialogue.utterances)

    def recordings(self) -> Iterator[tuple[Dialogue, Recording]]:
        return ((dialogue, dialogue.recording) for dialogue in self.dialogues if dialogue.recording)

    def fail(self, error: FileError) -> None:
        if error.file not in self.failed_files:
            self.failed_files.add(error.file)
            self.failures.append(Failure(error.file, error.reason))

    def files(self) -> set[Path]:
        """Everything of the user's that this corpus reads."""
        sources = (source for one in self.utterances() for source in (one.audio, one.video) if source)
        unread = {Path(failure.file) for failure in self.failures}
        return self.inputs | unread | {s.file for s in sources} | {one.file for _, one in self.recordings()}
