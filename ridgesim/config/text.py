"""Reading delimited text: the right numbers, or the line and column that are in doubt."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import dropwhile, islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ridgesim.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
NUMERIC = re.compile(r"[-+−(.$€£' ]*\d[^a-zA-Z]*([eEdD][-+]?\d+)?$")
"""What was meant as a number, even if it is not written as a plain one."""
TRUTH = re.compile(r"\b(?:(True|TRUE|true)|False|FALSE|false)\b")
Row = tuple[int, list[str]]


def read_text(path: Path, zero_first: bool) -> pd.DataFrame:
    """Columns are named by the header, or numbered if there is none.

    A lone 0 above one column may be pandas' heading. `zero_first` says that it can pass as data.
    """
    text = _Text(path, zero_first)
    try:
        kept = text.columns if len(text.columns) < len(text.top[1]) else None
        lines = text.plain_lines()
        values = np.loadtxt(
            lines, float, None, text.delimiter, usecols=kept, ndmin=2, quotechar='"'
        )
        if values.shape[1] != len(text.columns) or not np.isfinite(values).all():
            raise ValueError("it is not a table of finite numbers")
    except ValueError:
        for number, line in text.body():
            text.check((number, text.cells(line)))
        raise
    headings = [text.top[1][j] for j in text.columns] if text.headed else [""]
    if all(headings) and len(set(headings)) < len(headings):
        raise InputError(f"line {text.top[0]}: two columns have the same heading")
    return pd.DataFrame(values, columns=headings if all(headings) else None, copy=False)


class _Text:
    """A file, and its layout as its first lines show it. `top` is its first row."""

    def __init__(self, path: Path, zero_first: bool) -> None:
        self.path, self.truths = path, False
        head = list(islice(self._lines(), 50))
        if not head:
            raise InputError("there are no numbers in it")
        last = head[-1][1]
        self.delimiter = next((mark for mark in "\t;," if mark in last.strip(" ")), None)
        self.truths = bool(TRUTH.search(last))
        rows = [(number, self.cells(line)) for number, line in islice(self._lines(), 50)]
        (number, top), width = rows[0], len(rows[-1][1])
        if width == 1 and not NUMERIC.match(top[0]):
            top[:] = [head[0][1].strip().strip('"')]  # One heading may hold spaces.
        elif len(top) == width - 1 and last.startswith('"') and head[0][1].startswith('"'):
            top.insert(0, "")  # R gives its row names no heading.
        self.top = number, top
        self.comma = self.delimiter == ";" and _has_decimal_commas(rows)
        self.headed = _is_header(rows, zero_first)
        if self.headed and len(rows) == 1:
            raise InputError("it has a header but no numbers")
        self.columns = list(range(len(top)))
        if len(top) > 1 and not any(cells[-1] for _, cells in rows):
            self.columns.pop()  # Each line ends with the delimiter.
        if self.headed and not top[0] and any(top):
            self.columns.pop(0)  # Row labels, as pandas and R write them.

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that hold something, after any opening `# comments`."""
        with self.path.open(encoding="utf-8-sig") as file:
            filled = (item for item in enumerate(file, 1) if item[1].strip(" \t\n,;"))
            for number, line in dropwhile(lambda item: item[1].startswith("# "), filled):
                yield (
                    number,
                    TRUTH.sub(lambda m: "1" if m[1] else "0", line) if self.truths else line,
                )

    def body(self) -> Iterator[tuple[int, str]]:
        return islice(self._lines(), int(self.headed), None)

    def plain_lines(self) -> Iterator[str]:
        """The body with decimal points, checked for the extra cells that NumPy would pass over."""
        marks, partial = len(self.top[1]) - 1, len(self.columns) < len(self.top[1])
        for number, line in self.body():
            if partial and not (self.delimiter and line.count(self.delimiter) == marks):
                self.check((number, self.cells(line)))
            if self.comma and "." in line:
                raise InputError(f"line {number} has a point, but others have decimal commas")
            yield line.replace(",", ".") if self.comma else line

    def cells(self, line: str) -> list[str]:
        spaced = line if self.delimiter else " ".join(line.split())
        return [
            cell.strip() for cell in next(csv.reader([spaced], delimiter=self.delimiter or " "))
        ]

    def check(self, row: Row) -> None:
        """Refuse a row that is not all plain numbers."""
        (number, cells), (first, top) = row, self.top
        if len(cells) != len(top):
            raise InputError(
                f"line {number} has {len(cells)} values but line {first} has {len(top)}: "
                "remove any title, and use decimal points"
            )
        for j in self.columns:
            if _is_number(cells[j].replace(",", ".") if self.comma else cells[j]):
                continue
            where = f"line {number}, column {j + 1}" + (f" ({top[j]})" if self.headed else "")
            if cells[j].lower() in MISSING:
                raise InputError(f"{where}: the value is missing: fill it in, or remove the row")
            advice = "remove any title, and encode text as numbers or remove it"
            if NUMERIC.match(cells[j]):
                advice = "write it like -1234.5"
            elif number == first:
                advice = "if this line is a header, start each heading with a letter"
            raise InputError(f"{where}: {cells[j]!r} is not a plain finite number: {advice}")


def _is_number(cell: str) -> bool:
    try:
        return cell.isascii() and "_" not in cell and math.isfinite(float(cell))
    except ValueError:
        return False


def _has_decimal_commas(rows: list[Row]) -> bool:
    """Whether some comma cannot be a thousands separator, and no number has a decimal point."""
    cells = [cell for _, row in rows for cell in row if NUMERIC.match(cell)]
    doubtful = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}$")
    certain = any("," in cell and not doubtful.match(cell) for cell in cells)
    return certain and not any("." in cell for cell in cells)


def _is_header(rows: list[Row], zero_first: bool) -> bool:
    number, top = rows[0]
    numeric = [cell for cell in top if NUMERIC.match(cell)]
    counting = numeric == [
        str(j) for j in range(len(numeric))
    ]  # The headings that pandas makes up.
    words = [c for c in top if c.lstrip("_ ")[:1].isalpha() and c.lower() not in {*MISSING, "inf"}]
    if words or (not top[0] and counting and numeric):
        return counting or not top[0] or len(words) > len(numeric) + 1
    if len(numeric) < len(top) or len(rows) == 1:
        return False
    # Rising whole numbers above nothing but fractions look like headings, such as years.
    rising = all(map(str.isdecimal, top)) and all(a < b for a, b in pairwise(map(int, top)))
    unlike = len(top) > 2 and not any(cell.isdecimal() for _, cells in rows[1:] for cell in cells)
    if counting and unlike:
        return True
    if (rising and unlike) or (counting and (len(top) > 1 or not zero_first)):
        raise InputError(
            f"line {number}, {' '.join(top[:4])!r}, could be a header or data: "
            "give the columns names, or write data with a decimal point"
        )
    return False
