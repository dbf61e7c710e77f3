"""Where the header and the numbers start, among the first rows of a grid of cells.

A column is numeric if most of its later cells are. The numbers start at the first row that fills
most such columns, and has no word in any. Above it stand titles, the header and units, in that
order.
"""

import re
from collections.abc import Callable
from itertools import takewhile

import numpy as np

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.table import MISSING, TRUTHS, Mask

NUMBER_LIKE = re.compile(r"[-+−(.$€£' ]*\d[^a-zA-Z]*([eEdD][-+]?\d+)?$|[-+]?[iI]nf$")

Rows = list[list[str]]


def is_comment(row: list[str]) -> bool:
    return bool(row) and row[0][:2] in ("#", "# ")


def is_number(cell: str) -> bool:
    """Whether it was meant as one, even if it is not written as a plain one."""
    return bool(NUMBER_LIKE.match(cell))


def _is_filled(cell: str) -> bool:
    return cell not in ("", *MISSING)


def header_or_data(place: str, cells: list[str]) -> InputError:
    question = f"{place} ({', '.join(cells[:4])}) could be a header or data"
    return InputError(f"{question}: add `header: true` or `header: false`")


class Layout:
    """Row k has `numbers[k]` numbers and `words[k]` words in the `numeric` columns."""

    def __init__(self, head: Rows) -> None:
        self.head = head
        numbers, filled = self._where(is_number), self._where(_is_filled)
        if not numbers.any():  # A target may be all True and False.
            numbers = self._where(lambda cell: cell.lower() in TRUTHS)
        with_numbers = np.flatnonzero(numbers.any(axis=1))
        later = with_numbers[len(with_numbers) // 3 :]
        numeric = 2 * numbers[later].sum(axis=0) > filled[later].sum(axis=0)
        self.numeric, self.numbers = int(numeric.sum()), numbers[:, numeric].sum(axis=1)
        self.words = (filled & ~numbers)[:, numeric].sum(axis=1)
        self.width = max((len(head[k]) for k in np.flatnonzero(self.numbers)), default=0)

    def _where(self, test: Callable[[str], bool]) -> Mask:
        found = np.full((len(self.head), max(map(len, self.head), default=0)), False)
        for own, row in zip(found, self.head, strict=True):
            own[: len(row)] = False if is_comment(row) else list(map(test, row))
        return found

    def cells(self, k: int) -> list[str]:
        """A row's, without the mark of a comment. A column may itself be headed #."""
        first, *others = self.head[k] or [""]
        if first == "#":
            return self.head[k] if len(others) == self.width - 1 else others
        return [first.lstrip("# "), *others]

    def header_and_start(self, reading: Reading) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row of data."""
        if not self.numbers.any():
            return self._of_words_alone(reading)
        start = self._first_data()
        candidates = [k for k in range(start) if self._spans_the_table(k)]
        if reading.header is False:
            return None, next((k for k in candidates if self.numbers[k]), start)
        if not candidates:
            return (start, start + 1) if reading.header else (None, start)
        header = max(candidates, key=lambda k: self._likelihood(k, reading))
        if not reading.header and not self._is_surely_header(header, reading):
            raise header_or_data(f"line {header + 1}", self.head[header])
        # Under the header all but units is data, so that its faults are reported.
        units = takewhile(self._is_units_or_blank, range(header + 1, start))
        return header, 1 + max((k for k in units if any(self.head[k])), default=header)

    def _first_data(self) -> int:
        most = self.numeric // 2 + 1
        start = int(np.argmax(np.where(self.words == 0, self.numbers.clip(max=most), 0)))
        while start and self._is_sparse_data(start - 1):
            start -= 1
        return self._next_filled(start)

    def _next_filled(self, start: int) -> int:
        rows = enumerate(self.head[start:], start)
        return next((k for k, row in rows if any(row) and not is_comment(row)), start)

    def _is_sparse_data(self, k: int) -> bool:
        empty = not any(map(_is_filled, self.head[k]))
        return bool(not self.words[k] and (self.numbers[k] or empty))

    def _is_units_or_blank(self, k: int) -> bool:
        """A lone word may be a damaged first value, so units need two numeric columns."""
        gapped = any(cell in MISSING and cell != "-" for cell in self.head[k])
        only_words = self.words[k] and not self.numbers[k] and not gapped
        return not any(self.head[k]) or bool(only_words and self.numeric > 1)

    def _of_words_alone(self, reading: Reading) -> tuple[int | None, int]:
        if not reading.one_hot:
            has_names = sum(map(any, self.head)) > 1
            advice = ": names of classes need `one_hot`" * has_names
            raise InputError(f"there are no numbers in it{advice}")
        first = self._next_filled(0)
        headed = self._names(first, reading) if reading.header is None else reading.header
        return (first, first + 1) if headed else (None, first)

    def _spans_the_table(self, k: int) -> bool:
        """Row labels need no heading: pandas leaves theirs empty, and R leaves it out."""
        cells = self.cells(k)
        if cells[0].lower().startswith("sep="):
            return False
        one_short = len(cells) == self.width - 1 and not is_comment(self.head[k])
        padded = len(cells) > self.width and not cells[-1]
        headed = sum(map(bool, cells)) + (any(cells) and not cells[0])
        enough = headed >= max(self.numeric - 1, min(self.numeric, 2))
        return enough and (len(cells) == self.width or one_short or padded)

    def _names(self, k: int, reading: Reading) -> int:
        """How many of the row's words the config names."""
        return sum(
            cell.casefold() in reading.names for cell in self.cells(k) if not is_number(cell)
        )

    def _likelihood(self, k: int, reading: Reading) -> tuple[int, bool, int]:
        """The row that the config names, or else the first real one, or else the last comment."""
        is_real = not is_comment(self.head[k])
        return self._names(k, reading), is_real, -k if is_real else k

    def _is_surely_header(self, k: int, reading: Reading) -> bool:
        """A row with numbers among its words, or a word like a number, may be damaged data."""
        row = self.head[k]
        if is_comment(row) or not row[0] or self._names(k, reading):
            return True
        if len(row) == 1:
            return not re.match(r"[-+.]*\d", row[0])
        numbers = list(filter(is_number, row))
        counting = numbers == [str(j) for j in range(len(numbers))]  # As pandas makes up.
        return counting or len(row) - len(numbers) > len(numbers) + 1
