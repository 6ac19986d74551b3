"""Tables as spreadsheets save them: CSV in any of the usual code pages and separators, or .xlsx, under title rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from gridlib.io.folders import read_bytes
from gridlib.io.problems import InputError, Problems

MAX_MEGABYTES = 64
MAX_UNPACKED_MEGABYTES = 256
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 256
SEPARATORS = ",;\t|，"
# Unicode, and what Excel writes in the West and in China. A short table is too little text to choose among all.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]

Row = tuple[int, list[str]]  # its number as an editor shows it, and its cells
Naming = Callable[[Sequence[str]], list[str]]


def read_table(file: Path, required: Collection[str], naming: Naming, problems: Problems) -> dict[int, dict[str, str]]:
    """The text of the named columns in each row that has any, by row number.

    `naming` gives the column that each cell of a header stands for, or "". The header is the first row that has all
    `required` columns.
    """

    def is_header(cells: Sequence[str]) -> bool:
        return set(required) <= set(naming(cells[:MAX_COLUMNS]))

    content = read_bytes(file, MAX_MEGABYTES)
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: save it as .xlsx or CSV")
    rows = (_sheet_rows if file.suffix.lower() in (".xlsx", ".xlsm") else _text_rows)(file, content, is_header)
    if not rows:
        raise InputError(f"{file}: none of the first {MAX_TITLE_ROWS} rows is a header with {', '.join(required)}")
    (header_number, header), *body = rows
    columns = naming(header)
    if twice := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise InputError(f"{file}, row {header_number}: more than one column for {', '.join(twice)}")

    table = {}
    for number, cells in body:
        if any(cells[len(columns) :]):
            problems.append(f"{file}, row {number}: more cells than the header; put quotes around one that has a comma")
        elif any(cells) and cells != header:  # joined files repeat their header
            padded = cells + [""] * len(columns)
            table[number] = {column: cell for column, cell in zip(columns, padded) if column}
    return table


def _text_rows(file: Path, content: bytes, is_header: Callable[[Sequence[str]], bool]) -> list[Row]:
    """The header and the rows under it."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0)  # best first, but valid UTF-8 is no accident
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None:
        raise InputError(f"{file}: not text in a known encoding; save it as CSV UTF-8")
    lines = io.StringIO(str(text).replace("\ufeff", ""), newline=None).readlines()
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
    from openpyxl import load_workbook

    tables = {}
    try:
        if sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()) > MAX_UNPACKED_MEGABYTES * 2**20:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES} MB")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            grid = [["" if cell is None else str(cell).strip() for cell in row[:MAX_COLUMNS]] for row in sheet.values]
            if (top := _position(grid, is_header)) is not None:
                width = len(grid[top])  # cells of a sheet cannot slip, so those beside the table are mere notes
                tables[sheet.title] = [(number, row[:width]) for number, row in enumerate(grid[top:], start=top + 1)]
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{file}: cannot be read as .xlsx ({error})") from error
    if len(tables) > 1:
        raise InputError(f"{file}: sheets {' and '.join(map(repr, tables))} each have a table; join them into one")
    return next(iter(tables.values()), [])


def _position(rows: Iterable[Sequence[str]], is_header: Callable[[Sequence[str]], bool]) -> int | None:
    return next((index for index, cells in enumerate(islice(rows, MAX_TITLE_ROWS)) if is_header(cells)), None)
