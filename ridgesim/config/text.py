"""Reading delimited text: the right numbers, or the line and column that are in doubt."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pandas as pd

from ridgesim.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
LOOKS_NUMERIC = re.compile(r"[-+−(.$€£' ]*\d[^a-zA-Z]*([eEdD][-+]?\d+)?$")
Row = tuple[int, list[str]]


def read_text(path: Path, zero_first: bool) -> pd.DataFrame:
    """Columns are named by the header, or numbered if there is none.

    A lone 0 above one column may be pandas' heading. `zero_first` says that it can pass as data.
    """
    head = list(islice(_lines(path), 50))
    if not head:
        raise InputError("there are no numbers in it")
    delimiter = next((mark for mark in "\t;," if mark in head[-1][1].strip(" ")), None)
    rows = [(number, _cells(line, delimiter)) for number, line in head]
    if delimiter is None and len(rows[-1][1]) == 1 and not LOOKS_NUMERIC.match(rows[0][1][0]):
        rows[0] = (rows[0][0], [head[0][1].strip().strip('"')])  # One heading may hold spaces.
    comma = delimiter == ";" and _has_decimal_commas(rows)
    names = rows[0][1] if _is_header(rows, zero_first) else None
    body = rows[1:] if names else rows
    if not body:
        raise InputError("it has a header but no numbers")

    width = len(rows[0][1])
    columns = list(range(width))
    if width > 1 and not any(cells[-1] for _, cells in rows):
        columns.pop()  # Each line ends with the delimiter.
    if names and width > 1 and not names[0] and any(names):
        columns.pop(0)  # Row labels, as pandas and R write them.

    def cleaned() -> Iterator[str]:
        for number, line in islice(_lines(path), bool(names), None):
            if delimiter and line.count(delimiter) != width - 1 and '"' not in line:
                _check_row((number, _cells(line, delimiter)), rows[0], columns, names, comma)
            yield line.replace(",", "@" if "." in line else ".") if comma else line

    try:
        kept = columns if len(columns) < width else None
        values = np.loadtxt(
            cleaned(), delimiter=delimiter, usecols=kept, comments=None, quotechar='"', ndmin=2
        )
        if values.shape[1] != len(columns) or not np.isfinite(values).all():
            raise ValueError("it is not a table of finite numbers")
    except ValueError:
        for number, line in islice(_lines(path), bool(names), None):
            _check_row((number, _cells(line, delimiter)), rows[0], columns, names, comma)
        raise
    headings = [names[j] for j in columns] if names else None
    if headings and len(set(filter(None, headings))) < len(list(filter(None, headings))):
        raise InputError(f"line {rows[0][0]}: two columns have the same heading")
    return pd.DataFrame(
        values, columns=headings if headings and all(headings) else None, copy=False
    )


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines that hold something, after any opening `# comments`."""
    with path.open(encoding="utf-8-sig") as file:
        filled = (item for item in enumerate(file, 1) if item[1].strip(" \t\n,;"))
        yield from dropwhile(lambda item: item[1].startswith("# "), filled)


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()
    return [cell.strip().strip('"') for cell in cells]


def _value(cell: str, comma: bool) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", ".") if comma else cell)
    except ValueError:
        return None


def _has_decimal_commas(rows: list[Row]) -> bool:
    """Whether some comma cannot be a thousands separator, and no number has a decimal point."""
    cells = [cell for _, row in rows for cell in row if LOOKS_NUMERIC.match(cell)]
    doubtful = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}$")
    certain = any("," in cell and not doubtful.match(cell) for cell in cells)
    return certain and not any("." in cell for cell in cells)


def _is_header(rows: list[Row], zero_first: bool) -> bool:
    number, first = rows[0]
    numeric = [cell for cell in first if LOOKS_NUMERIC.match(cell)]
    counting = numeric == [
        str(j) for j in range(len(numeric))
    ]  # The headings that pandas makes up.
    words = [
        cell for cell in first if cell not in numeric and cell.lower() not in MISSING | {"inf"}
    ]
    if words or (not first[0] and counting and numeric):
        return counting or not first[0] or len(words) > len(numeric) + 1
    if len(numeric) < len(first) or len(rows) == 1:
        return False
    unlike = len(first) > 2 and not any(cell.isdigit() for _, cells in rows[1:] for cell in cells)
    if counting and unlike:
        return True
    from_one = unlike and first == [str(j + 1) for j in range(len(first))]
    if from_one or (counting and (len(first) > 1 or not zero_first)):
        raise InputError(
            f"line {number}, {' '.join(first[:4])!r}, could be a header or data: "
            "give the columns names, or write data with a decimal point"
        )
    return False


def _check_row(
    row: Row, first: Row, columns: list[int], names: list[str] | None, comma: bool
) -> None:
    number, cells = row
    if len(cells) != len(first[1]):
        raise InputError(
            f"line {number} has {len(cells)} values but line {first[0]} has {len(first[1])}: "
            "remove any title, and use decimal points"
        )
    for j in columns:
        value = _value(cells[j], comma)
        if value is not None and math.isfinite(value):
            continue
        where = f"line {number}, column {j + 1}" + (f" ({names[j]})" if names else "")
        if cells[j].lower() in MISSING:
            raise InputError(f"{where}: the value is missing")
        advice = (
            "write it like -1234.5" if LOOKS_NUMERIC.match(cells[j]) else "remove text and titles"
        )
        raise InputError(f"{where}: {cells[j]!r} is not a plain finite number: {advice}")
