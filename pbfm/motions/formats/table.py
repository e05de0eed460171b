"""A table of numbers in a text file, however a program or a spreadsheet has laid it out."""

import csv
import statistics
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pbfm.errors import UserError, require

_DELIMITERS = ",;\t| "
_LONGEST_PREAMBLE = 100


class Table(NamedTuple):
    header: list[str]  # empty if the file has none
    values: np.ndarray  # (rows, columns), all finite
    lines: list[int]  # of each row, from 1


def read_table(path: Path) -> Table:
    """Read the numbers, and the header above them. Titles and blank rows are passed over."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows = {
        number: row
        for number, line in enumerate(text.split("\n"), 1)
        if (row := line.strip()).strip(_DELIMITERS + '"\x1a')
    }
    require(rows, "the file is empty")
    lines, texts = list(rows), list(rows.values())
    try:
        start, delimiter = _find_numbers(texts[:_LONGEST_PREAMBLE])
        body = texts[start:]
        if delimiter != "," or '"' in text or body[0].endswith(","):
            body = [",".join(_cells(row, delimiter)) for row in body]
        above = _cells(texts[start - 1].lstrip("# "), delimiter) if start else []
    except csv.Error as error:
        raise UserError(f"not a table of numbers: {error}") from error
    values = parse_rows(body, lines[start:], ",")
    if len(values) > 1 and np.array_equal(values[0], np.arange(values.shape[1])):  # pandas numbers the columns
        return Table([], values[1:], lines[start + 1 :])
    is_header = len(above) > values.shape[1] // 2
    if is_header and len(above) != values.shape[1]:
        raise UserError(f"line {lines[start]}: {values.shape[1]} values under a header of {len(above)} names")
    return Table(above if is_header else [], values, lines[start:])


def parse_rows(rows: list[str], lines: list[int], delimiter: str | None) -> np.ndarray:
    """Equally long rows of finite numbers, or an error that names the first line and cell at fault."""
    try:
        values = np.loadtxt(rows, delimiter=delimiter, comments=None, ndmin=2)
        if np.isfinite(values).all():
            return values
    except ValueError:
        pass
    width = statistics.mode(len(row.split(delimiter)) for row in rows[:9])
    for line, row in zip(lines, rows, strict=True):
        cells = row.split(delimiter)
        cut_short = "; the file seems cut short" * (line == lines[-1] and len(cells) < width)
        require(len(cells) == width, f"line {line}: {len(cells)} values where others have {width}{cut_short}")
        for column, cell in enumerate(cells, 1):
            if not (_is_number(cell) and np.isfinite(float(cell))):
                raise UserError(f"line {line}, column {column}: {cell[:30]!r} is not a finite number")
    raise UserError("not a table of plain numbers")


def _find_numbers(rows: list[str]) -> tuple[int, str]:
    """The first row that is mostly numbers, and the delimiter that finds the most of them."""
    for index, row in enumerate(rows):
        splits = {delimiter: _cells(row, delimiter) for delimiter in _DELIMITERS}
        counts = {delimiter: sum(map(_is_number, cells)) for delimiter, cells in splits.items()}
        best = max(counts, key=counts.__getitem__)
        if counts[best] > max(2, len(splits[best]) // 2):
            return index, best
    raise UserError("found no row of numbers; expected UTF-8 text with one frame per row")


def _cells(row: str, delimiter: str) -> list[str]:
    """The cells of a row, with decimal commas as points and without the empty ones at either end."""
    cells = next(csv.reader([row.strip(delimiter)], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip().replace(",", ".") for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell
