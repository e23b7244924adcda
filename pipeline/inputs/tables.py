"""CSV, TSV and workbooks as rows of text, however a spreadsheet saved them."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_TABLE_BYTES
from erc_pipeline.core.text_files import read_bytes, read_text

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
TITLE_ROWS = 30
# A spreadsheet would run a cell that starts like this, so we write an apostrophe before it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")

Rows = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    names: dict[str, str]  # each column's name as it was written, by its lower-case form
    rows: list[tuple[int, dict[str, str]]]  # with their line numbers


def guarded(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def cell_text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def sheets(file: Path) -> list[list[tuple[int, list[str]]]]:
    from openpyxl import load_workbook

    data = io.BytesIO(read_bytes(file, MAX_TABLE_BYTES))
    try:
        if sum(member.file_size for member in ZipFile(data).infolist()) > MAX_TABLE_BYTES:
            raise FileError(file, f"unpacks to more than the limit of {MAX_TABLE_BYTES // 2**20} MB; split it")
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(data, read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some writers state a wrong size
            return [
                [(line, list(map(cell_text, row))) for line, row in enumerate(sheet.values, 1)]
                for sheet in workbook.worksheets
            ]
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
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


def header_of(rows: Rows, known: Collection[str], needed: Collection[str]) -> tuple[int, int]:
    """How many known columns the likeliest header has, and its line."""
    named = [(line, set(map(column, cells))) for line, cells in islice(rows, TITLE_ROWS)]
    counted = [(len(names.intersection(known)), line) for line, names in named if names.intersection(needed)]
    return max(counted, key=lambda found: found[0], default=(0, 0))


def read_table(file: Path, known: Collection[str], needed: Collection[str]) -> Table:
    """The header is the early row that names most `known` columns, and at least one that is `needed`."""
    rows: Rows
    if file.suffix.lower() == ".xlsx":
        rows = max(sheets(file), key=lambda sheet: header_of(sheet, known, needed)[0], default=[])
    else:
        text = read_text(file, MAX_TABLE_BYTES)
        top = text[:20_000].split("\n")

        def fit(delimiter: str) -> tuple[int, int]:
            lines = [
                next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), []) for row in top[:TITLE_ROWS]
            ]
            count, line = header_of(enumerate(lines), known, needed)
            return count, len(lines[line])

        rows = list(delimited(file, text, max("\t,;|" if file.suffix.lower() == ".tsv" else ",;\t|", key=fit)))
    count, header_line = header_of(rows, known, needed)
    if not count:
        raise FileError(file, f"no header row names a column {' or '.join(map(repr, sorted(needed)))}; add one")
    written = next(cells for line, cells in rows if line == header_line)
    names = list(map(column, written))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise FileError(file, f"two columns are named {repeated[0]!r}; rename one")
    found = []
    for line, cells in rows:
        values = [unguarded(cell.strip()) for cell in cells]
        if (
            line > header_line
            and any(values)
            and (values[0].casefold() != names[0] or list(map(column, cells)) != names)
        ):
            if any(values[len(names) :]):
                raise FileError(file, f"row {line} has more cells than the header; put quotation marks around its text")
            values += [""] * (len(names) - len(values))
            found.append((line, {name: value for name, value in zip(names, values, strict=False) if name}))
    return Table({name: unguarded(raw.strip()) for name, raw in zip(names, written, strict=True) if name}, found)
