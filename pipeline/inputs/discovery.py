"""Recordings and folders of them, each paired with its transcript."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.labels import SPELLINGS
from erc_pipeline.core.ledger import Ledger
from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Utterance
from erc_pipeline.inputs.transcripts.reading import READERS, read_transcript
from erc_pipeline.inputs.transcripts.timed_text import NotATranscriptError, read_rttm

VIDEO_SUFFIXES = set(".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv".split())
AUDIO_SUFFIXES = set(".aac .ac3 .aif .aiff .amr .caf .flac .m4a .m4b .mka .mp3 .oga .ogg .opus .sph .wav .wma".split())
MEDIA_SUFFIXES = VIDEO_SUFFIXES | AUDIO_SUFFIXES
CLIP = re.compile(r"dia(\d+)_utt(\d+)", re.I)
ZOOM_VIEW = re.compile(r"(?<=_recording)(?:_[a-z]+)?_\d+x\d+$")
TRANSCRIPT_TAG = re.compile(r"\.(transcript|cc|sdh|[a-z]{2,3}(?:[-_][a-z0-9]{2,4})?)$")
# Our ELAN files name their author, our TextGrids have emotion tiers, and our subtitles start with a label.
OUR_SIGNS = re.compile(rf'AUTHOR="erc-pipeline"|name = ".* emotion"|\[({"|".join(SPELLINGS)})\] '.encode())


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


def visible(names: Sequence[str]) -> list[str]:
    """In natural order, without hidden files, the stubs that macOS leaves, or our own playable copies."""
    shown = [name for name in names if not name.startswith(".") and not name.endswith(("__MACOSX", ".playable.mp4"))]
    return sorted(shown, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name))


def walk(root: Path, corpus: Corpus) -> Iterator[tuple[Path, list[str]]]:
    def unreadable(error: OSError) -> None:
        corpus.fail(FileError(error.filename, f"cannot be read ({error.strerror})"))

    seen = set()
    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = [] if real in seen else visible(folders)
        if real not in seen:
            seen.add(real)
            yield Path(folder), visible(names)


class Sidecars:
    """The transcripts and turn files of one folder, by the recording that each would belong to."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.by_name: dict[str, list[Path]] = {}
        self.transcripts = [folder / name for name in names if os.path.splitext(name)[1].lower() in READERS]  # noqa: PTH122
        self.turns = {plain_stem(Path(name)): folder / name for name in names if name.lower().endswith(".rttm")}
        for file in self.transcripts:
            for name in {plain_stem(file), TRANSCRIPT_TAG.sub("", plain_stem(file))}:
                self.by_name.setdefault(name, []).append(file)

    def of(self, media: Path) -> list[Path]:
        """The likeliest first: the exact namesake, then Zoom's or an English one. Our own outputs come last."""
        names = (plain_stem(media), recording_name(media), media.name.casefold())

        def rank(file: Path) -> tuple[bool, int, int]:
            tag = plain_stem(file).rpartition(".")[2]
            closeness = 0 if plain_stem(file) in names else 1 if re.match("transcript|eng?($|[-_])", tag) else 2
            return file.suffix.lower() == ".txt", closeness, list(READERS).index(file.suffix.lower())

        files = sorted({file for name in names for file in self.by_name.get(name, ())}, key=rank)
        return sorted(files, key=is_our_output) if len(files) > 1 else files


def found_transcript(files: Sequence[Path]) -> tuple[Path, list[Cue]] | None:
    """The first of these that is a transcript. Nobody named them, so notes and empty files are passed over."""
    for file in files:
        try:
            cues = read_transcript(file)
        except NotATranscriptError:
            continue
        if cues and (file.suffix.lower() != ".txt" or sum(bool(cue.speaker) for cue in cues) > len(cues) / 2):
            return file, cues
    return None


def named_transcript(file: Path) -> list[Cue]:
    if cues := read_transcript(file):
        return cues
    raise FileError(file, "holds no words; export it again")


def read_recording(
    file: Path, name: str, sidecars: Sidecars, corpus: Corpus, transcript: Path | None = None, rttm: Path | None = None
) -> Dialogue:
    recording = Recording(file)
    dialogue = Dialogue(name, recording=recording, find_speakers=True)
    if found := (transcript, named_transcript(transcript)) if transcript else found_transcript(sidecars.of(file)):
        recording.transcript, recording.cues = found
        corpus.inputs.add(found[0])
        dialogue.take_cues(found[1], found[0])
    if rttm := rttm or sidecars.turns.get(recording_name(file)):
        recording.turns = read_rttm(rttm) or None
        corpus.inputs.add(rttm)
    return dialogue


def transcript_alone(file: Path, cues: list[Cue], name: str, corpus: Corpus) -> Dialogue:
    dialogue = Dialogue(name)
    dialogue.take_cues(cues, file)
    corpus.inputs.add(file)
    return dialogue


def read_clips(clips: Sequence[Path], prefix: str, sidecars: Sidecars, corpus: Corpus) -> list[Dialogue]:
    dialogues: dict[int, Dialogue] = {}
    for file in clips:
        number = int(CLIP.findall(file.stem)[0][0])
        utterance = Utterance(file.stem, place=str(file))
        utterance.use_media(file)
        try:
            if found := found_transcript(sidecars.of(file)):
                corpus.inputs.add(found[0])
                utterance.text, utterance.speaker = " ".join(cue.text for cue in found[1]), found[1][0].speaker
        except FileError as error:
            corpus.fail(error)
        dialogues.setdefault(number, Dialogue(f"{prefix}dia{number}", find_speakers=True)).utterances.append(utterance)
    return list(dialogues.values())


def one_of_each(media: Sequence[Path], corpus: Corpus) -> list[Path]:
    """Zoom saves one meeting as several files, and a sound file may be a video's own track. Keep the video."""
    kept: dict[object, Path] = {}
    with_video = {recording_name(file) for file in media if file.suffix.lower() in VIDEO_SUFFIXES}
    for file in sorted(media, key=lambda file: file.suffix.lower() not in VIDEO_SUFFIXES):
        name = recording_name(file)
        twin = name.endswith("_recording") or CLIP.fullmatch(name)
        first = kept.setdefault(name if twin and name in with_video else file, file)
        if first != file:
            corpus.notes.append(f"{file}: passed over, as the same recording as {first.name}.")
    chosen = set(kept.values())
    return [file for file in media if file in chosen]


def read_folder(root: Path, corpus: Corpus) -> list[Dialogue]:
    dialogues: list[Dialogue] = []
    transcripts: list[Path] = []
    any_media = False
    for folder, names in walk(root, corpus):
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        sidecars = Sidecars(folder, names)
        transcripts += sidecars.transcripts
        media = one_of_each([folder / name for name in names if Path(name).suffix.lower() in MEDIA_SUFFIXES], corpus)
        any_media |= bool(media)
        dialogues += read_clips([file for file in media if CLIP.fullmatch(file.stem)], prefix, sidecars, corpus)
        for file in (file for file in media if not CLIP.fullmatch(file.stem)):
            try:
                dialogues.append(read_recording(file, prefix + file.stem, sidecars, corpus))
            except FileError as error:
                corpus.fail(error)
    for file in (file for file in transcripts if file not in corpus.inputs):
        try:
            if not any_media and (found := found_transcript([file])):
                dialogues.append(transcript_alone(*found, file.relative_to(root).with_suffix("").as_posix(), corpus))
            else:
                corpus.notes.append(f"{file}: not used as the transcript of any recording.")
        except FileError as error:
            corpus.fail(error)
    if not dialogues and not corpus.failures:
        raise FileError(root, "holds no recordings or transcripts; for a manifest, give the file itself")
    return dialogues
