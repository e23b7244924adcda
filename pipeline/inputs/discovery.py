"""Recordings and folders of them, each paired with its transcript."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import Corpus, Cue, Dialogue, Recording, Utterance
from erc_pipeline.inputs.sidecars import Sidecars, named_transcript, pass_over, recording_name, unnamed_transcript, use
from erc_pipeline.inputs.transcripts.reading import READERS
from erc_pipeline.inputs.transcripts.sides import SIDE, merged, speakers_of_sides
from erc_pipeline.inputs.transcripts.timed_text import read_rttm
from erc_pipeline.inputs.transcripts.timing import with_times
from erc_pipeline.inputs.transcripts.turns import PLAIN_TEXT
from erc_pipeline.inputs.zoom import meeting_of, participants

VIDEO_SUFFIXES = set(".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv".split())
AUDIO_SUFFIXES = set(".aac .ac3 .aif .aiff .amr .caf .flac .m4a .m4b .mka .mp3 .oga .ogg .opus .sph .wav .wma".split())
MEDIA_SUFFIXES = VIDEO_SUFFIXES | AUDIO_SUFFIXES
KNOWN_SUFFIXES = {*MEDIA_SUFFIXES, *READERS, ".rttm"}
HIDDEN = re.compile(r"^\.|^~\$|__MACOSX$|\.playable\.mp4$|^(?:Thumbs\.db|desktop\.ini)$")
NAMED_FILES = 10
CLIP = re.compile(r"dia(\d+)_utt(\d+)", re.I)


def visible(names: Sequence[str]) -> list[str]:
    """In natural order, without hidden files, the stubs of macOS and Word, or our own playable copies."""
    shown = [name for name in names if not HIDDEN.search(name)]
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


def read_recording(
    file: Path, name: str, sidecars: Sidecars, corpus: Corpus, transcript: Path | None = None, rttm: Path | None = None
) -> Dialogue:
    recording = Recording(file, participants=participants(file))
    dialogue = Dialogue(name, recording=recording, find_speakers=True)
    found = (transcript, named_transcript(transcript, corpus)) if transcript else sidecars.transcript_of(file, corpus)
    if found:
        recording.transcript, recording.cues = found
        recording.may_be_notes = not transcript and corpus.transcripts[found[0]].layout == PLAIN_TEXT
        dialogue.take_cues(with_times(found[1]), found[0])
    if rttm := rttm or sidecars.turns.get(recording_name(file)):
        recording.turns = read_rttm(rttm) or None
        corpus.inputs.add(rttm)
    return dialogue


def transcript_alone(file: Path, cues: list[Cue], name: str) -> Dialogue:
    dialogue = Dialogue(name)
    dialogue.take_cues(with_times(cues), file)
    return dialogue


def join_sides(dialogues: Sequence[Dialogue], corpus: Corpus) -> list[Dialogue]:
    """Make one dialogue of those that are its speakers' sides. Each keeps its own recording, if it has one."""
    groups: dict[tuple[Path, str, str], dict[Path, Dialogue]] = {}
    for dialogue in dialogues:
        if (file := dialogue.transcript) and (side := SIDE.match(file.stem)):
            groups.setdefault((file.parent, side[1].casefold(), file.suffix.lower()), {})[file] = dialogue
    joined: dict[Dialogue, Dialogue] = {}
    for sides in groups.values():
        cues = {file: corpus.transcripts[file].cues for file in sides}
        if speakers := speakers_of_sides(cues):
            files = dict(zip(speakers, sides, strict=True))
            first = files[speakers[0]]
            whole = transcript_alone(first, merged(speakers, cues.values()), SIDE.sub(r"\1", sides[first].id))
            joined |= dict.fromkeys(sides.values(), whole)
            for row in whole.utterances:
                file = files[row.speaker or ""]
                row.place = f"{file}, at {row.start:.1f} s"
                if recording := sides[file].recording:
                    row.use_media(recording.file)
    return list(dict.fromkeys(joined.get(dialogue, dialogue) for dialogue in dialogues))


def read_clips(clips: Sequence[Path], prefix: str, sidecars: Sidecars, corpus: Corpus) -> list[Dialogue]:
    dialogues: dict[int, Dialogue] = {}
    for file in clips:
        number = int(CLIP.findall(file.stem)[0][0])
        utterance = Utterance(file.stem, place=str(file))
        utterance.use_media(file)
        try:
            if found := sidecars.transcript_of(file, corpus):
                utterance.text, utterance.speaker = " ".join(cue.text for cue in found[1]), found[1][0].speaker
        except FileError as error:
            corpus.fail(error)
        dialogues.setdefault(number, Dialogue(f"{prefix}dia{number}", find_speakers=True)).utterances.append(utterance)
    return list(dialogues.values())


def one_of_each(media: Sequence[Path], corpus: Corpus) -> list[Path]:
    """Zoom saves one meeting as several files, and a sound file may be a video's own track. Keep the video."""
    kept: dict[object, Path] = {}
    names = {file: meeting_of(file) or recording_name(file) for file in media}
    with_video = {names[file] for file in media if file.suffix.lower() in VIDEO_SUFFIXES}
    for file in sorted(media, key=lambda file: file.suffix.lower() not in VIDEO_SUFFIXES):
        name = names[file]
        twin = name.endswith("_recording") or CLIP.fullmatch(name) or meeting_of(file)
        first = kept.setdefault(name if twin and name in with_video else file, file)
        if first != file:
            corpus.notes.append(f"{file}: passed over, as the same recording as {first.name}.")
    chosen = set(kept.values())
    return [file for file in media if file in chosen]


def read_folder(root: Path, corpus: Corpus) -> list[Dialogue]:
    dialogues: list[Dialogue] = []
    transcripts: list[Path] = []
    parts: set[Path] = set()  # of recordings in the folders above
    any_media = False
    for folder, names in walk(root, corpus):
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        sidecars = Sidecars(folder, names)
        transcripts += sidecars.transcripts
        media = one_of_each([folder / name for name in names if Path(name).suffix.lower() in MEDIA_SUFFIXES], corpus)
        media = [file for file in media if file not in parts]
        parts.update(*map(participants, media))
        any_media |= bool(media)
        for name in (name for name in names if Path(name).suffix.lower() not in KNOWN_SUFFIXES):
            corpus.passed_over[folder / name] = "not a kind of recording or transcript that can be read"
        dialogues += read_clips([file for file in media if CLIP.fullmatch(file.stem)], prefix, sidecars, corpus)
        for file in (file for file in media if not CLIP.fullmatch(file.stem)):
            try:
                dialogues.append(read_recording(file, prefix + file.stem, sidecars, corpus))
            except FileError as error:
                corpus.fail(error)
    for file in (file for file in transcripts if file not in corpus.inputs):
        try:
            if any_media:
                pass_over(file, "not used as the transcript of any recording", corpus)
            elif (found := unnamed_transcript(file, corpus)) and found.layout != PLAIN_TEXT:
                name = file.relative_to(root).with_suffix("").as_posix()
                dialogues.append(transcript_alone(file, use(file, found, corpus), name))
            else:
                pass_over(file, "has no names or times; if it is a transcript, give it as an input of its own", corpus)
        except FileError as error:
            corpus.fail(error)
    if not dialogues and not corpus.failures:
        causes = "".join(f"\n{note}" for note in passed_over_notes(corpus))
        raise FileError(root, f"holds no recordings or transcripts; for a manifest, give the file itself{causes}")
    return dialogues


def passed_over_notes(corpus: Corpus) -> Iterator[str]:
    """One for each file, or for each kind where there are many, as in a folder of pictures."""
    kinds: dict[tuple[str, str], list[Path]] = {}
    for file, cause in corpus.passed_over.items():
        if file not in corpus.inputs:
            kinds.setdefault((file.suffix.lower(), cause), []).append(file)
    for (suffix, cause), files in kinds.items():
        shown = files if suffix in READERS else files[:NAMED_FILES]
        yield from (f"{file}: {cause}." for file in shown)
        if len(files) > len(shown):
            yield f"{len(files) - len(shown):,} more {suffix} files: {cause}."
