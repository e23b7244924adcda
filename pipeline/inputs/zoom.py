"""The folder in which Zoom saves a local recording: video, audio, and perhaps a file for each participant."""

import re
from collections.abc import Sequence
from pathlib import Path

MIX = re.compile(r"(?:video|audio)(\d{6,})\.(?:mp4|m4a)|(?:zoom_|audio_only_?)(\d*)\.(?:mp4|m4a)", re.I)
PARTICIPANTS_FOLDER = "audio record"


def meeting_of(file: Path) -> str | None:
    """The number that one recording's files share. Older versions count from 0."""
    match = MIX.fullmatch(file.name)
    return match and (match[1] or match[2] or "0")


def participant_files(folder: Path) -> list[Path]:
    inner = [path for path in folder.iterdir() if path.name.casefold() == PARTICIPANTS_FOLDER and path.is_dir()]
    return sorted(file for path in inner for file in path.glob("audio*") if file.suffix.lower() == ".m4a")


def participants(recording: Path) -> dict[Path, str]:
    """Each one's file and name. Zoom writes `audio`, the name without spaces, a count and the recording's number."""
    if (meeting := meeting_of(recording)) is None:
        return {}
    files = participant_files(recording.parent)
    if len(meeting) >= 6:
        names = {file: without_count(file.stem[5 : -len(meeting)], files) for file in files if meeting in file.stem}
    elif {meeting_of(file) for file in recording.parent.iterdir()} <= {meeting, None}:
        names = {file: re.sub(r"^audio_only[_\d]*", "", file.stem) for file in files}
    else:
        return {}
    return {file: spaced(name) or f"Speaker {number}" for number, (file, name) in enumerate(names.items(), 1)}


def without_count(name: str, files: Sequence[Path]) -> str:
    """A name may end in digits of its own, as P01 does."""
    return (
        name[:-2] if re.search(r"[1-9]\d$", name) and 10 <= int(name[-2:]) <= len(files) else re.sub(r"\d$", "", name)
    )


def spaced(name: str) -> str:
    words = "".join(f" {b}" if a.islower() and b.isupper() else b for a, b in zip(f" {name}", name, strict=False))
    return re.sub(r"\b(Ma?c) ", r"\1", words.replace("_", " ")).strip()
