"""The one error that users see."""

from pathlib import Path


class ErcError(Exception):
    """Something the user can mend. The message gives the cause and the remedy, and is shown with no traceback."""


class FileError(ErcError):
    """One file cannot be used. Other files go on."""

    def __init__(self, file: Path | str, reason: str) -> None:
        super().__init__(file, reason)
        self.file = str(file)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"


class NotATranscriptError(FileError):
    """A sound file of some other kind, such as a downloader's notes."""
