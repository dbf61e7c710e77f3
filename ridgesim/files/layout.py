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
from ridgesim.files.notation import (
    EIGENVALUE_HEADINGS,
    MISSING,
    TRUTHS,
    Row,
    is_comment,
    is_filled,
    is_number,
)
from ridgesim.files.reading import Reading
from ridgesim.files.table import Mask

SHOWN_CELLS = 4
"""A message quotes so many cells of a row."""


def header_or_data(place: str, cells: Row) -> InputError:
    """Make the question about a row that could be either."""
    question = f"{place} ({', '.join(cells[:SHOWN_CELLS])}) could be a header or data"
    return InputError(f"{question}: add `header: true` or `header: false`")


class Layout:
    """The `head` of a grid, which is its first rows, with blank ones and comments included.

    `place` points at a row in a message. `later_width` is that of any wider row below the head.
    """

    def __init__(
        self, head: list[Row], reading: Reading, place: Callable[[int], str], later_width: int
    ) -> None:
        """Find the numeric columns, and count each row's numbers and words in them."""
        self.head = head
        self.reading = reading
        self.place = place

        filled = self._cells_where(is_filled)
        numbers = self._cells_where(is_number)
        if not numbers.any():  # A target may be all True and False.
            numbers = self._cells_where(lambda cell: cell.lower() in TRUTHS)
        rows_with_numbers = np.flatnonzero(numbers.any(axis=1))
        later_rows = rows_with_numbers[len(rows_with_numbers) // 3 :]
        is_numeric = 2 * numbers[later_rows].sum(axis=0) > filled[later_rows].sum(axis=0)

        self.numeric_columns = int(is_numeric.sum())
        self.numbers = numbers[:, is_numeric].sum(axis=1)
        self.words = (filled & ~numbers)[:, is_numeric].sum(axis=1)
        self.width = max([later_width, *(len(head[row]) for row in np.flatnonzero(self.numbers))])

    def _cells_where(self, test: Callable[[str], bool]) -> Mask:
        """Apply a test to every cell outside the comments: (rows, columns)."""
        found = np.full((len(self.head), max(map(len, self.head), default=0)), False)
        for row, cells in enumerate(self.head):
            if not is_comment(cells):
                found[row, : len(cells)] = list(map(test, cells))
        return found

    def cells(self, row: int) -> Row:
        """Return a row's cells without the mark of a comment. A column may itself be headed #."""
        first, *others = self.head[row] or [""]
        if first != "#":
            return [first.lstrip("# "), *others]
        if others and len(others) == self.width - 1:
            return self.head[row]
        return others or [""]

    def header_and_start(self) -> tuple[int | None, int]:
        """Return the header's row, if there is one, and the first row of data."""
        if not self.numbers.any():
            return self._header_and_start_of_words()
        start = self._first_data()
        candidates = [row for row in range(start) if self._spans_the_table(row)]
        if self.reading.header is False:
            return None, next((row for row in candidates if self.numbers[row]), start)
        if not candidates:
            return (start, start + 1) if self.reading.header else (None, start)

        header = self._likeliest_header(candidates)
        if not self.reading.header and not self._is_surely_header(header):
            raise header_or_data(self.place(header), self.head[header])
        # Under the header all but units is data, so that its faults are reported.
        passed = takewhile(self._is_units_or_blank, range(header + 1, start))
        last_heading_row = max((row for row in passed if any(self.head[row])), default=header)
        return header, last_heading_row + 1

    def _header_and_start_of_words(self) -> tuple[int | None, int]:
        """Lay out a grid without numbers, which can only hold the names of classes."""
        if not self.reading.one_hot:
            message = "there are no numbers in it"
            if self.reading.skip_rows:
                message += f" after the {self.reading.skip_rows:,} lines that are skipped"
            elif self.reading.is_target and sum(map(any, self.head)) > 1:
                message += ": names of classes need `one_hot`"
            raise InputError(message)
        first = self._next_filled(0)
        is_header = self.reading.header
        if is_header is None:
            is_header = first < len(self.head) and self._named_cells(first) > 0
        return (first, first + 1) if is_header else (None, first)

    def _first_data(self) -> int:
        """Find the first row that is mostly numbers, and go back over sparser rows above it."""
        majority = self.numeric_columns // 2 + 1
        fullness = np.where(self.words == 0, self.numbers.clip(max=majority), 0)
        start = int(np.argmax(fullness))
        while start and self._is_sparse_data(start - 1):
            start -= 1
        return self._next_filled(start)

    def _next_filled(self, start: int) -> int:
        rows = enumerate(self.head[start:], start)
        return next((row for row, cells in rows if any(cells) and not is_comment(cells)), start)

    def _is_sparse_data(self, row: int) -> bool:
        if self._is_dashes(row):
            return False
        is_empty = not any(map(is_filled, self.head[row]))
        return bool(not self.words[row] and (self.numbers[row] or is_empty))

    def _is_dashes(self, row: int) -> bool:
        """Say whether a row is only dashes, which above the numbers stand for no units."""
        return self.numeric_columns > 1 and set(self.head[row]) - {""} == {"-"}

    def _is_units_or_blank(self, row: int) -> bool:
        """Say whether a row under the header may be passed over.

        A lone word may be a damaged first value, so units need two numeric columns.
        """
        cells = self.head[row]
        if not any(cells) or self._is_dashes(row):
            return True
        has_gap = any(cell in MISSING and cell != "-" for cell in cells)
        only_words = self.words[row] > 0 and self.numbers[row] == 0 and not has_gap
        return bool(only_words and self.numeric_columns > 1)

    def _spans_the_table(self, row: int) -> bool:
        """Say whether a row has a heading for about every column.

        Row labels need no heading: pandas leaves theirs empty, and R leaves it out.
        """
        cells = self.cells(row)
        if not any(cells) or cells[0].lower().startswith("sep="):
            return False
        is_one_short = len(cells) == self.width - 1 and not is_comment(self.head[row])
        is_padded = len(cells) > self.width and not cells[-1]
        if not (len(cells) == self.width or is_one_short or is_padded):
            return False
        headed_columns = 1 + sum(map(bool, cells[1:]))
        return headed_columns >= max(self.numeric_columns - 1, min(self.numeric_columns, 2))

    def _named_cells(self, row: int) -> int:
        """Count the row's words that the config names."""
        words = (cell.casefold() for cell in self.cells(row) if not is_number(cell))
        return sum(word in self.reading.names for word in words)

    def _likeliest_header(self, candidates: list[int]) -> int:
        """Choose the row that the config names, or the first after the titles, or a comment."""
        most_named = max(map(self._named_cells, candidates))
        candidates = [row for row in candidates if self._named_cells(row) == most_named]
        uncommented = [row for row in candidates if not is_comment(self.head[row])]
        if not uncommented:
            return candidates[-1]
        for row in uncommented:
            if self.width == 1 and self.head[row][0].lower() in EIGENVALUE_HEADINGS:
                return row
        return max(filter(self._follows_titles, uncommented[1:]), default=uncommented[0])

    def _follows_titles(self, row: int) -> bool:
        """Say whether a row stands under a blank one, and holds nothing like a damaged number."""
        words = " ".join(self.head[row]).split()
        return not any(self.head[row - 1]) and not any(map(is_number, words))

    def _is_surely_header(self, row: int) -> bool:
        """Say whether a row cannot be damaged data, as one with numbers among its words may be."""
        cells = self.head[row]
        if is_comment(cells) or not cells[0] or self._named_cells(row):
            return True
        if len(cells) == 1:
            return not re.match(r"[-+.]*\d", cells[0])
        numbers = list(filter(is_number, cells))
        are_positions = numbers == [str(j) for j in range(len(numbers))]  # As pandas makes up.
        word_count = len(cells) - len(numbers)
        return are_positions or word_count > len(numbers) + 1
