"""The transcripts beside a recording: which one is its own, and why any other is passed over."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from erc_pipeline.core.errors import FileError, NotATranscriptError
from erc_pipeline.core.labels import SPELLINGS
from erc_pipeline.core.ledger import Ledger
from erc_pipeline.core.records import Corpus, Cue, Transcript
from erc_pipeline.inputs.transcripts.reading import READERS, open_transcript
from erc_pipeline.inputs.transcripts.sides import SIDE, merged, speakers_of_sides
from erc_pipeline.inputs.transcripts.turns import PLAIN_TEXT

ZOOM_VIEW = re.compile(r"(?<=_recording)(?:_[a-z]+)?_\d+x\d+$")
RECORDING_TAG = re.compile(r"(?:-\d{8}_\d{6}(?:utc)?-meeting| -) recording$")  # of Teams and Meet
TRANSCRIPT_TAG = re.compile(r"\.(?:cc|sdh|[a-z]{2,3}(?:[-_][a-z0-9]{2,4})?)$|[-_. ]+(?:transcript\w*|otter.ai)$")
# Our ELAN files name their author, our TextGrids have emotion tiers, and our subtitles start with a label.
OUR_SIGNS = re.compile(rf'AUTHOR="erc-pipeline"|name = ".* emotion"|\[({"|".join(SPELLINGS)})\] '.encode())
MUCH_LEFT_OUT = 100  # words


def is_our_output(file: Path) -> bool:
    """One that a person has edited since it was written is theirs."""
    with suppress(OSError), file.open("rb") as stream:
        history = Ledger().history(file)
        return history == "unchanged" or (history == "unknown" and bool(OUR_SIGNS.search(stream.read(2**16))))
    return False


def plain_stem(file: Path) -> str:
    return unicodedata.normalize("NFC", file.stem).casefold()


def recording_name(file: Path) -> str:
    """Zoom's video, audio and transcript of one meeting all give the same name."""
    return ZOOM_VIEW.sub("", plain_stem(file))


def pass_over(file: Path, cause: str, corpus: Corpus) -> None:
    if file not in corpus.inputs and file not in corpus.passed_over and not is_our_output(file):
        corpus.passed_over[file] = cause


def use(file: Path, transcript: Transcript, corpus: Corpus) -> list[Cue]:
    corpus.inputs.add(file)
    corpus.transcripts[file] = transcript
    if sum(len(line.split()) for line in transcript.left_out) > MUCH_LEFT_OUT:
        corpus.notes.append(f"{file}: {len(transcript.left_out)} lines are in no turn; `check` lists them.")
    return transcript.cues


def named_transcript(file: Path, corpus: Corpus) -> list[Cue]:
    transcript = open_transcript(file)
    if not transcript.cues:
        raise FileError(file, "holds no words; export it again")
    return use(file, transcript, corpus)


def unnamed_transcript(file: Path, corpus: Corpus) -> Transcript | None:
    """Nobody named this file, so it is no failure if it is empty or something else."""
    try:
        transcript = open_transcript(file)
        if transcript.cues:
            return transcript
        pass_over(file, "holds no words", corpus)
    except NotATranscriptError as error:
        pass_over(file, error.reason, corpus)
    return None


class Sidecars:
    """The transcripts and turn files of one folder, by the recording that each would belong to."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.by_name: dict[str, list[Path]] = {}
        self.sides: dict[str, dict[str, list[Path]]] = {}  # by name, then by format
        self.transcripts = [folder / name for name in names if f".{name.rpartition('.')[2].lower()}" in READERS]
        self.turns = {plain_stem(Path(name)): folder / name for name in names if name.lower().endswith(".rttm")}
        for file in self.transcripts:
            for name in {plain_stem(file), TRANSCRIPT_TAG.sub("", plain_stem(file))}:
                self.by_name.setdefault(name, []).append(file)
            if side := SIDE.match(plain_stem(file)):
                self.sides.setdefault(side[1], {}).setdefault(file.suffix.lower(), []).append(file)

    def namesakes(self, media: Path) -> list[Path]:
        """The likeliest first: the exact namesake, then Zoom's or an English one. Our own outputs come last."""
        stem = plain_stem(media)
        names = (stem, recording_name(media), RECORDING_TAG.sub("", stem), media.name.casefold())

        def rank(file: Path) -> tuple[bool, int, int]:
            tag, kind = plain_stem(file).rpartition(".")[2], list(READERS).index(file.suffix.lower())
            closeness = 0 if plain_stem(file) in names else 1 if re.match("transcript|eng?($|[-_])", tag) else 2
            return kind > list(READERS).index(".json"), closeness, kind

        files = sorted({file for name in names for file in self.by_name.get(name, ())}, key=rank)
        return sorted(files, key=is_our_output) if len(files) > 1 else files

    def joined_sides(self, media: Path, corpus: Corpus) -> tuple[Path, list[Cue]] | None:
        for files in self.sides.get(plain_stem(media), {}).values():
            with suppress(FileError):  # they need not be this recording's, and are then named below
                sides = {file: open_transcript(file) for file in files}
                if speakers := speakers_of_sides({file: side.cues for file, side in sides.items()}):
                    return files[0], merged(speakers, (use(file, side, corpus) for file, side in sides.items()))
            for file in files:
                pass_over(file, "not used as the transcript of any recording", corpus)
        return None

    def transcript_of(self, media: Path, corpus: Corpus) -> tuple[Path, list[Cue]] | None:
        """Text with no names or times may be notes, so any other transcript comes before it."""
        files, found = self.namesakes(media), {}
        for file in files:
            try:
                transcript = unnamed_transcript(file, corpus)
            except FileError as error:
                corpus.inputs.add(file)
                remedy = "To have the speech transcribed instead, move or rename that file"
                raise FileError(media, f"its transcript {file.name}: {error.reason}. {remedy}") from error
            if transcript:
                found[file] = transcript
                if transcript.layout != PLAIN_TEXT:
                    break
        if not found:
            return self.joined_sides(media, corpus)
        best = min(found, key=lambda file: found[file].layout == PLAIN_TEXT)
        cues = use(best, found[best], corpus)
        for file in files:
            pass_over(file, f"not used, as {media.name} takes its words from {best.name}", corpus)
        return best, cues
