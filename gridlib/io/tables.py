"""Tables as spreadsheets save them: CSV in any of the usual code pages and separators, or sheets, under title rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from gridlib.io.folders import read_bytes
from gridlib.io.problems import InputError, Problems
from gridlib.io.sheets import SHEET_SUFFIXES, read_sheets
from gridlib.io.text import decode_text

TABLE_SUFFIXES = SHEET_SUFFIXES | {".csv", ".tsv"}
MAX_MEGABYTES = 64
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 256
SEPARATORS = ",;\t|，"

Row = tuple[int, list[str]]  # its number as an editor shows it, and its cells
Naming = Callable[[Sequence[str]], list[str]]


def read_table(
    file: Path, required: Collection[str], naming: Naming, problems: Problems
) -> tuple[dict[str, str], dict[int, dict[str, str]]]:
    """Each named column's heading, and the text of those columns in each row that has any, by row number.

    `naming` gives the column that each cell of a header stands for, or "". The header is the first row that has all
    `required` columns.
    """
    nearest = [f"none of the first {MAX_TITLE_ROWS} rows is a header with {', '.join(required)}"]

    def is_header(cells: Sequence[str]) -> bool:
        named = naming(cells[:MAX_COLUMNS])
        lacking = [column for column in required if column not in named]
        if 0 < len(lacking) <= len(required) / 2:
            nearest.append(f"no heading for {' or '.join(lacking)} among {', '.join(cells).strip():.200}")
        return not lacking

    content = read_bytes(file, MAX_MEGABYTES)
    if file.suffix.lower() == ".numbers":
        raise InputError(f"{file}: save it as .xlsx or CSV")
    rows = (_sheet_rows if file.suffix.lower() in SHEET_SUFFIXES else _text_rows)(file, content, is_header)
    if not rows:
        raise InputError(f"{file}: {'; '.join(nearest[:2])}")
    (header_number, header), *body = rows
    columns = naming(header)
    if twice := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise InputError(f"{file}, row {header_number}: more than one column for {', '.join(twice)}")

    table = {}
    for number, cells in body:
        if any(cells[len(columns) :]):
            problems.append(f"{file}, row {number}: more cells than the header; put quotes around one that has a comma")
        elif cells != header:  # joined files repeat their header
            row = {column: cell for column, cell in zip(columns, cells + [""] * len(columns)) if column}
            if any(row.values()):
                table[number] = row
    return {column: heading for column, heading in zip(columns, header) if column}, table


def _text_rows(file: Path, content: bytes, is_header: Callable[[Sequence[str]], bool]) -> list[Row]:
    """The header and the rows under it."""
    lines = io.StringIO(decode_text(file, content), newline=None).readlines()
    top = _position((re.split(f"[{SEPARATORS}]", line, maxsplit=MAX_COLUMNS) for line in lines), is_header)
    if top is None:
        return []
    rows, number = [], top + 1
    try:
        separator = csv.Sniffer().sniff(re.sub(f"[^{SEPARATORS}]+", "x", lines[top][:10_000]), SEPARATORS).delimiter
        reader = csv.reader(
            map(_without_end_spaces, lines[top:]), delimiter=separator, skipinitialspace=True, strict=True
        )
        for cells in reader:
            rows.append((number, [cell.strip() for cell in cells]))
            number = top + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, row {number}: a quote is left open or out of place ({error})") from error
    return rows


def _without_end_spaces(line: str) -> str:
    return line.rstrip(" \n\x1a") + "\n"


def _sheet_rows(file: Path, content: bytes, is_header: Callable[[Sequence[str]], bool]) -> list[Row]:
    """The header and the rows under it, from the one sheet that has such a header."""
    tables = {
        name: list(enumerate(grid[top:], start=top + 1))
        for name, grid in read_sheets(file, content, MAX_COLUMNS).items()
        if (top := _position(grid, is_header)) is not None
    }
    if len(tables) > 1:
        raise InputError(f"{file}: sheets {' and '.join(map(repr, tables))} each have a table; join them into one")
    return next(iter(tables.values()), [])


def _position(rows: Iterable[Sequence[str]], is_header: Callable[[Sequence[str]], bool]) -> int | None:
    return next((index for index, cells in enumerate(islice(rows, MAX_TITLE_ROWS)) if is_header(cells)), None)
