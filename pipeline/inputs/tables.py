"""CSV, TSV and workbooks as rows of text, however a spreadsheet saved them."""

import csv
import datetime
import io
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TABLE_BYTES
from erc_pipeline.core.text_files import read_bytes, read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
TITLE_ROWS = 30
# A spreadsheet would run a cell that starts like this, so we write an apostrophe before it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Whisper quotes no cell, so a quotation mark that opens one is part of the words.
WHISPER_TSV = re.compile(r"start\tend\ttext(?:\n\d+\t\d+\t.*)++\s*")
OPEN_QUOTE = re.compile(r'(?<=\t)(?!"(?:[^"\n]|"")*"$)".*', re.M)

MERGED_CELLS = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
Cells = list[tuple[int, list[str]]]  # rows, with their line numbers


class NoHeaderError(FileError):
    """The table has none of the needed columns."""


class Line(NamedTuple):
    number: int
    sheet: str  # empty unless several sheets hold rows

    def __str__(self) -> str:
        return f"{self.number} of the sheet {self.sheet!r}" if self.sheet else str(self.number)


@dataclass(frozen=True)
class Table:
    names: dict[str, str]  # each column's name as it was written, by its lower-case form
    rows: list[tuple[Line, dict[str, str]]]
    unread_sheets: Sequence[str] = ()


def guarded(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def cell_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def cells_of(sheet: Any, archive: ZipFile) -> Cells:
    """A cell that is merged down several rows stands in each. openpyxl's quick reader does not list those."""
    from openpyxl.utils import column_index_from_string

    sheet.reset_dimensions()  # some writers state a wrong size
    rows = [list(map(cell_text, row)) for row in sheet.values]
    for letters, first, last in MERGED_CELLS.findall(archive.read(sheet._worksheet_path)):
        index, merged = column_index_from_string(letters.decode()) - 1, rows[int(first) - 1 : int(last)]
        for row in filter(any, merged):
            row += [""] * (index + 1 - len(row))
            row[index] = merged[0][index] if index < len(merged[0]) else ""
    return list(enumerate(rows, 1))


def read_archive(file: Path, limit: int) -> io.BytesIO:
    """Excel and Word files are ZIP archives, and a small one can unpack to any size."""
    data = io.BytesIO(read_bytes(file, limit))
    archive = ZipFile(data)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise FileError(file, f"unpacks to more than the limit of {limit // 2**20} MB; split it")
    if archive.testzip():  # also finds a member that is larger than it says
        raise BadZipFile
    return data


def sheets(file: Path) -> dict[str, Cells]:
    from openpyxl import load_workbook

    try:
        data = read_archive(file, MAX_TABLE_BYTES)
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(data, read_only=True, data_only=True)
            return {sheet.title: cells_of(sheet, ZipFile(data)) for sheet in workbook.worksheets}
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError, zlib.error) as error:
        raise FileError(file, "not a readable .xlsx workbook; save it again, or as CSV") from error


def delimited(file: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = text.split("\n")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # An unclosed quotation mark would swallow the rows below it without a word.
            if reader.line_num > line:
                quoted = "\n".join(lines[line - 1 : reader.line_num])
                next(csv.reader(io.StringIO(quoted), delimiter=delimiter, skipinitialspace=True, strict=True))
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(file, f"row {line}: {error}; check its quotation marks") from error


def column(name: str) -> str:
    return " ".join(name.split()).casefold()


def header_of(rows: Cells, known: Collection[str], needed: Collection[str]) -> tuple[int, int]:
    """How many known columns the likeliest header has, and its line."""
    named = [(line, set(map(column, cells))) for line, cells in rows[:TITLE_ROWS]]
    counted = [(len(names.intersection(known)), line) for line, names in named if names.intersection(needed)]
    return max(counted, key=lambda found: found[0], default=(0, 0))


def read_workbook(file: Path, known: Collection[str], needed: Collection[str]) -> Table:
    """The rows of every sheet that has the `needed` columns of the likeliest one."""
    filled = {title: rows for title, rows in sheets(file).items() if any(any(cells) for _, cells in rows)}
    likeliest = max(filled.values(), key=lambda rows: header_of(rows, known, needed)[0], default=[])
    wanted = table_of(file, likeliest, known, needed).names.keys() & needed
    chosen = [title for title, rows in filled.items() if header_of(rows, wanted, wanted)[0] == len(wanted)]
    tables = [table_of(file, filled[title], known, needed, title if len(chosen) > 1 else "") for title in chosen]
    names = {name: written for table in tables for name, written in table.names.items()}
    rows = [(line, dict.fromkeys(names, "") | row) for table in tables for line, row in table.rows]
    return Table(names, rows, [title for title in filled if title not in chosen])


def read_table(file: Path, known: Collection[str], needed: Collection[str]) -> Table:
    if file.suffix.lower() == ".xlsx":
        return read_workbook(file, known, needed)
    text = read_text(file, MAX_TABLE_BYTES)
    if WHISPER_TSV.fullmatch(text):
        text = OPEN_QUOTE.sub(lambda cell: '"{}"'.format(cell[0].replace('"', '""')), text)
    top = text[:20_000].split("\n")[:TITLE_ROWS]

    def fit(delimiter: str) -> tuple[int, int]:
        lines = [next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), []) for row in top]
        count, line = header_of(list(enumerate(lines)), known, needed)
        return count, len(lines[line])

    delimiter = max("\t,;|" if file.suffix.lower() == ".tsv" else ",;\t|", key=fit)
    return table_of(file, list(delimited(file, text, delimiter)), known, needed)


def table_of(file: Path, rows: Cells, known: Collection[str], needed: Collection[str], sheet: str = "") -> Table:
    """The header is the early row that names most `known` columns, and at least one that is `needed`."""
    count, header_line = header_of(rows, known, needed)
    if not count:
        raise NoHeaderError(file, f"no header row names a column {' or '.join(map(repr, sorted(needed)))}; add one")
    written = next(cells for line, cells in rows if line == header_line)
    names = list(map(column, written))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise FileError(file, f"two columns are named {repeated[0]!r}; rename one")
    found = []
    for number, cells in rows:
        line, values = Line(number, sheet), [unguarded(cell.strip()) for cell in cells]
        repeats_header = values and values[0].casefold() == names[0] and list(map(column, cells)) == names
        if number > header_line and any(values) and not repeats_header:
            if any(values[len(names) :]):
                raise FileError(file, f"row {line} has more cells than the header; put quotation marks around its text")
            values += [""] * (len(names) - len(values))
            found.append((line, {name: value for name, value in zip(names, values, strict=False) if name}))
    return Table({name: unguarded(raw.strip()) for name, raw in zip(names, written, strict=True) if name}, found)
