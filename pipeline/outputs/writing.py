"""Where labels go, and in which format. Every file is written atomically."""

import io
import json
import math
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from rich.text import Text

from erc_pipeline.config.options import listed
from erc_pipeline.core.atomic import write_atomically
from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.results import LabelledDialogue, Labels, Result
from erc_pipeline.outputs import timed
from erc_pipeline.outputs.figures import timeline_picture
from erc_pipeline.outputs.guard import Guard
from erc_pipeline.outputs.manifest import BYTE_ORDER_MARK, csv_text, manifest_rows
from erc_pipeline.outputs.summary import summary_rows
from erc_pipeline.outputs.terminal import label_lines

ONE_FILE = {"table": ".txt", "json": ".json", "csv": ".csv"}
FIGURES = {"png": ".png", "svg": ".svg", "pdf": ".pdf"}
FILE_EACH = {"srt": ".srt", "vtt": ".vtt", "eaf": ".eaf", "textgrid": ".TextGrid", "html": ".html"} | FIGURES
FORMATS = ONE_FILE | FILE_EACH
FOLDER_MARK = ".erc-pipeline"
PIPE_WIDTH = 80


def chosen_format(path: Path | None, named: str | None, formats: Collection[str]) -> str:
    by_suffix = {suffix.lower(): name for name, suffix in FORMATS.items()}
    form = named.lower() if named else by_suffix.get(path.suffix.lower()) if path else "table"
    if form not in formats:
        problem = f"There is no format {named!r}." if named else f"The name {path} does not say which format to write."
        raise ErcError(f"{problem} Give --format with one of {', '.join(formats)}.")
    return str(form)


def json_text(result: Result) -> str:
    return json.dumps(result.to_dict(), default=str, indent=1) + "\n"


def print_lines(lines: Iterable[str | Text], stream: TextIO) -> None:
    if stream.isatty():
        from rich.console import Console

        console = Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)
        console.print(*lines, sep="\n")
    else:
        stream.write("".join(f"{str(line).rstrip()}\n" for line in lines))


def emit(content: str | bytes | Iterable[str | Text], path: Path | None = None, guard: Guard | None = None) -> None:
    """Text as it is, or the lines of a table, to a file or to standard output. Bytes go only to a file."""
    if isinstance(content, bytes):
        assert path and guard
        guard.write(path, content)
        return
    stream: TextIO = io.StringIO() if path else sys.stdout
    if isinstance(content, str):
        stream.write(content)
    else:
        print_lines(content, stream)
    if path and guard and isinstance(stream, io.StringIO):
        guard.write(path, stream.getvalue().encode(errors="replace"))


def file_names(dialogues: Sequence[LabelledDialogue], suffix: str) -> list[str]:
    names, taken = [], {"index"}
    for dialogue in dialogues:
        name = re.sub(r"[^\w\-. ()]+", "_", dialogue.id).strip(". ")[:60] or "dialogue"
        if name.casefold() in taken:
            name = f"{name}-{digest(dialogue.id)[:6]}"
        taken.add(name.casefold())
        names.append(name + suffix)
    return names


@dataclass(frozen=True)
class Destination:
    path: Path | None  # None is standard output
    format: str  # one of FORMATS, or "summary"
    labels: Sequence[str] = ()
    blind: bool = False
    playable: bool = False
    force: bool = False
    every: float | None = None  # seconds in each of a summary's time bins

    @staticmethod
    def of(
        path: Path | None,
        format: str | None,
        labels: str | Sequence[str] | None = None,
        force: bool = False,
        blind: bool = False,
        playable: bool = False,
        every: float | None = None,
    ) -> "Destination":
        form = chosen_format(path, format, [*FORMATS, *(["summary"] if format == "summary" else [])])
        if form != "html" and (labels or playable):
            raise ErcError("--labels and --playable set up a page. Use them with -o FILE.html.")
        if blind and form not in ("html", "eaf", "textgrid"):
            raise ErcError("--blind sets up a file to code in. Use it with the format html, eaf or textgrid.")
        if form in FIGURES and not path:
            raise ErcError(f"A figure needs a file. Give -o FILE.{form}, or a folder.")
        if every is not None and (form != "summary" or not path or not 0.001 <= every < math.inf):
            raise ErcError("--every takes a number of seconds above 0, and goes with --summary FILE.csv.")
        return Destination(path, form, listed(labels or ()), blind, playable, force, every)

    def is_folder(self, dialogues: int) -> bool:
        named_like_one = self.path is not None and (self.path.is_dir() or not self.path.suffix)
        return self.format in FILE_EACH and (dialogues > 1 or named_like_one)

    def check(self, cache: Path, inputs: Collection[Path], dialogues: int) -> Guard:
        guard = Guard(cache, inputs, self.force)
        if not self.is_folder(dialogues):
            if self.path:
                guard.check(self.path)
        elif self.path is None or self.path.suffix.lower() == FILE_EACH[self.format].lower():
            raise ErcError(
                f"There are {dialogues} dialogues, and each gets a file. Use --format {self.format} -o FOLDER."
            )
        else:
            guard.check_folder(self.path, FOLDER_MARK)
        return guard

    def write(self, result: Labels) -> None:
        guard = self.check(result.cache, result.inputs, len(result.dialogues))
        try:
            if self.format not in FILE_EACH:
                emit(self.whole(result), self.path, guard)
            elif self.path and self.is_folder(len(result.dialogues)):
                self.write_folder(result, self.path, guard)
            else:
                for dialogue in result.dialogues:
                    emit(self.single(result, dialogue, self.path), self.path, guard)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FileError(self.path or "standard output", f"cannot be written ({error.strerror})") from error

    def whole(self, result: Labels) -> str | Iterable[str | Text]:
        if self.format == "json":
            return json_text(result)
        if self.format == "table":
            return label_lines(
                result, shutil.get_terminal_size().columns if not self.path and sys.stdout.isatty() else PIPE_WIDTH
            )
        if self.format == "summary":
            return BYTE_ORDER_MARK + csv_text(*summary_rows(result, self.every))
        return (BYTE_ORDER_MARK if self.path else "") + csv_text(*manifest_rows(result, self.path and self.path.parent))

    def single(self, result: Labels, dialogue: LabelledDialogue, path: Path | None) -> str | bytes:
        if self.format in ("srt", "vtt"):
            return timed.subtitles(dialogue, self.format)
        if self.format in FIGURES:
            return timeline_picture(result, dialogue, self.format)
        if self.format == "html":
            from erc_pipeline.outputs.report import Report

            indexed = self.is_folder(len(result.dialogues))
            return Report(path, self.labels or result.labels, self.blind, self.playable, indexed).page(result, dialogue)
        with tempfile.TemporaryDirectory() as scratch:  # these libraries write only to a path
            file = Path(scratch, "tiers")
            (timed.write_eaf if self.format == "eaf" else timed.write_textgrid)(dialogue, file, self.blind)
            return file.read_text("utf-8")

    def write_folder(self, result: Labels, folder: Path, guard: Guard) -> None:
        names = file_names(result.dialogues, FILE_EACH[self.format])
        for name in [*names, *(["index.html"] if self.format == "html" else [])]:
            guard.check(folder / name)
        write_atomically(folder / FOLDER_MARK, b"erc-pipeline wrote this folder.\n")
        for dialogue, name in zip(result.dialogues, names, strict=True):
            emit(self.single(result, dialogue, folder / name), folder / name, guard)
        if self.format == "html":
            from erc_pipeline.outputs.pages import index_page

            emit(index_page(result, names, self.blind), folder / "index.html", guard)
