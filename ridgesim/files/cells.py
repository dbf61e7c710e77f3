"""Where the numbers start and end in a grid of cells, such as a CSV file's or a spreadsheet's.

A column is numeric if most of its later cells are. The numbers start at the first row that fills
most such columns, and has no word in any. Above it stand titles, the header and units, in that
order, and a line below with no number is a footnote.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.table import MISSING, TRUTHS, UNNAMED, Table
from ridgesim.values import show

HEAD_ROWS = 200
"""The rows that are looked at to decide the layout."""
NUMBER_LIKE = re.compile(r"[-+−(.$€£' ]*\d[^a-zA-Z]*([eEdD][-+]?\d+)?$|[-+]?[iI]nf$")
"""What was meant as a number, even if it is not written as a plain one."""
DECIMAL_COMMA = re.compile(r"[-+−]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?$")
"""A comma that cannot be a separator of thousands."""

Rows = list[list[str]]
Body = Callable[[int, int, str], Iterable[pd.DataFrame]]
"""The cells after so many rows, so many columns wide, given the decimal mark."""


def read_cells(head: Rows, body: Body, reading: Reading) -> Table:
    """`head` has the first rows as text, blank ones and `# comments` included."""
    head = [[cell.strip() for cell in row] for row in head]
    layout = _Layout(head)
    header, start = layout.header_and_start(reading)
    width = max(map(len, (row for row in head[start:] if not is_comment(row))), default=0)
    if not width:
        raise InputError("there are no numbers in it")
    headings = None if header is None else _headings(layout.cells(header), head[start:])
    width = max(width, len(headings or ()))
    numbers = [cell for row in head[start:] for cell in row if _is_number(cell)]
    commas = sum(bool(DECIMAL_COMMA.match(cell)) for cell in numbers)
    decimal = "," if commas > sum("." in cell and "," not in cell for cell in numbers) else "."
    table, filled = _joined(body(start, width, decimal), width, decimal)
    table = _without_blanks(replace(table, lines=start + 1 + np.arange(len(table))), filled)
    if headings is None:
        return table.without_spacers()
    table = replace(table, headings=headings + [""] * (width - len(headings)))
    _refuse_extra_cells(table, len(headings))
    return table.with_headings(table.headings or [])


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0][:2] in ("#", "# ")


def _is_number(cell: str) -> bool:
    return bool(NUMBER_LIKE.match(cell))


class _Layout:
    """For each row of the head: how many of the numeric columns hold numbers, and words."""

    def __init__(self, head: Rows) -> None:
        self.head = head
        width = max(map(len, head), default=0)
        grid = [[] if is_comment(row) else row for row in head]
        grid = [row + [""] * (width - len(row)) for row in grid]
        numbers, filled, truths = (
            np.array([list(map(test, row)) for row in grid], bool).reshape(len(head), width)
            for test in (
                _is_number,
                lambda c: c not in ("", *MISSING),
                lambda c: c.lower() in TRUTHS,
            )
        )
        if not numbers.any():  # Labels may be all True and False, or all names of classes.
            numbers = truths
        with_numbers = np.flatnonzero(numbers.any(axis=1))
        later = with_numbers[len(with_numbers) // 3 :]
        self.numeric = 2 * numbers[later].sum(axis=0) > filled[later].sum(axis=0)
        self.numbers = numbers[:, self.numeric].sum(axis=1)
        self.widest = max((len(head[k]) for k in np.flatnonzero(self.numbers)), default=0)
        self.words = (filled & ~numbers)[:, self.numeric].sum(axis=1)

    def cells(self, k: int) -> list[str]:
        """A row's, without the mark of a comment. A column may itself be headed #."""
        first, *others = self.head[k] or [""]
        if first == "#":
            return self.head[k] if len(others) == self.widest - 1 else others
        return [first.lstrip("# "), *others]

    def header_and_start(self, reading: Reading) -> tuple[int | None, int]:
        if not self.numbers.any():
            return self._of_words_alone(reading)
        start = int(np.argmax((self.words == 0) * np.minimum(self.numbers, self._most)))
        while start and not self.words[start - 1] and self._is_blank_or_data(start - 1):
            start -= 1
        start += next(
            k for k, row in enumerate(self.head[start:]) if any(row) and not is_comment(row)
        )
        full = [k for k in range(start) if self._is_full(k)]
        if reading.header is False:
            return None, next((k for k in full if self.numbers[k]), start)
        if not full:
            return (start, start + 1) if reading.header else (None, start)
        # A real row is likelier than a comment, and of comments the last.
        full.sort(key=lambda k: (is_comment(self.head[k]), -k * is_comment(self.head[k])))
        header = max(full, key=lambda k: self._named(k, reading))
        if not reading.header and not self._is_surely_header(header, reading):
            shown = ", ".join(self.head[header][:4])
            raise InputError(
                f"line {header + 1} ({shown}) could be a header or data: "
                "add `header: true` or `header: false`"
            )
        # Under the header all is data, so that its faults are reported, unless it is units.
        units = [
            k
            for k in range(header + 1, start)
            if all(map(self._is_units, range(header + 1, k + 1)))
        ]
        return header, 1 + max((k for k in units if any(self.head[k])), default=header)

    @property
    def _most(self) -> int:
        return int(self.numeric.sum()) // 2 + 1

    def _is_units(self, k: int) -> bool:
        """A lone word may be a damaged first value, so units need two numeric columns."""
        gapped = any(cell in MISSING and cell != "-" for cell in self.head[k])
        has_words = self.words[k] > 0 and self.numeric.sum() > 1
        return not any(self.head[k]) or (has_words and not self.numbers[k] and not gapped)

    def _is_blank_or_data(self, k: int) -> bool:
        row = self.head[k]
        return bool(self.numbers[k]) or all(cell in ("", *MISSING) for cell in row)

    def _of_words_alone(self, reading: Reading) -> tuple[int | None, int]:
        first = next((k for k, row in enumerate(self.head) if any(row) and not is_comment(row)), 0)
        if not reading.one_hot:
            raise InputError("there are no numbers in it: names of classes need `one_hot`")
        headed = reading.header or (reading.header is None and self._named(first, reading))
        return (first, first + 1) if headed else (None, first)

    def _is_full(self, k: int) -> bool:
        """Whether the row is as wide as the numbers, or like R's header is one short."""
        cells, widest, numeric = self.cells(k), self.widest, int(self.numeric.sum())
        filled = sum(map(bool, cells)) + (any(cells) and not cells[0])  # Labels need no heading.
        fits = len(cells) == widest or (len(cells) == widest - 1 and not is_comment(self.head[k]))
        if cells and cells[0].lower().startswith("sep="):
            return False
        enough = filled >= max(numeric - 1, min(numeric, 2))
        return enough and (fits or (len(cells) > widest and not cells[-1]))

    def _named(self, k: int, reading: Reading) -> int:
        words = (cell for cell in self.cells(k) if not _is_number(cell))
        return sum(word.casefold() in reading.names for word in words)

    def _is_surely_header(self, k: int, reading: Reading) -> bool:
        """A row with numbers among its words, or a word like a number, may be damaged data."""
        row = self.head[k]
        numbers = [cell for cell in row if _is_number(cell)]
        if is_comment(row) or not row[0] or self._named(k, reading):
            return True
        if len(row) == 1:
            return not re.match(r"[-+.]*\d", row[0])
        counting = numbers == [str(j) for j in range(len(numbers))]  # As pandas makes up.
        return counting or len(row) - len(numbers) > len(numbers) + 1


def _headings(header: list[str], below: Rows) -> list[str]:
    headings = [UNNAMED.sub("", cell) for cell in header]
    rows = [row for row in below if any(map(_is_number, row)) and not is_comment(row)]
    if rows and all(len(row) == len(headings) + 1 for row in rows) and any(row[-1] for row in rows):
        return ["", *headings]  # R gives its row names no heading.
    return headings


def _joined(pieces: Iterable[pd.DataFrame], width: int, decimal: str) -> tuple[Table, np.ndarray]:
    """With how many cells each row has. The numbers grow in place, so they are held only once."""
    numbers, filled, words = np.empty((0, width)), [], []
    for cells in pieces:
        piece, start = Table.of_cells(cells, decimal), len(numbers)
        numbers.resize((start + len(piece), width), refcheck=False)
        numbers[start:] = piece.numbers
        filled.append(cells.notna().sum(axis="columns").to_numpy())
        words += [(j, start, own) for j, own in piece.text.items()]
    text = {j: np.full(len(numbers), None) for j, _, _ in words}
    for j, own in text.items():
        if (numeric := ~np.isnan(numbers[:, j])).any():
            own[numeric] = list(map(show, numbers[numeric, j].tolist()))
    for j, start, own in words:
        text[j][start : start + len(own)] = own
    return Table(numbers, text), np.concatenate(filled)


def _without_blanks(table: Table, filled: np.ndarray) -> Table:
    """Drop the empty rows, and the footnotes."""
    kept = filled > 0
    for row in range(len(table) - 1, 0, -1):
        if filled[row] >= table.width or not np.isnan(table.numbers[row]).all():
            break
        kept[row] = False
    if kept.all():
        return table
    end = int(np.flatnonzero(kept).max(initial=0)) + 1
    return table.rows(slice(end) if kept[:end].all() else kept)


def _refuse_extra_cells(table: Table, headed: int) -> None:
    extra = ~table.columns(range(headed, table.width)).missing()
    if extra.any():
        raise InputError(
            f"{table.place(int(extra.any(axis=1).argmax()))} has more values than the header's "
            f"{headed}: use decimal points, and put quotes around text with commas"
        )
