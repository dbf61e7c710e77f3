"""Delimited text as a grid of cells. Workbooks and transposed text are read through it too."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.cells import HEAD_ROWS, read_cells
from ridgesim.files.delimiter import COMMENT, WHITE_SPACE, find_delimiter
from ridgesim.files.notation import MISSING, Row
from ridgesim.files.reading import Reading, require_room
from ridgesim.files.table import Origin, Table
from ridgesim.files.text import TextFile
from ridgesim.files.transposing import transposed
from ridgesim.system import machine

HEAD_CHARACTERS = 2**20
LEAST_HEAD_ROWS = 12
"""The head has these rows however long they are, and then stops at HEAD_CHARACTERS."""
PIECE_CELLS = 2**19
"""The body is parsed about so many cells at a time."""
BYTES_PER_COLUMN = 2000
"""pandas takes about this much for each column, whatever its length."""
EVERY_DIGIT = (
    {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
)
"""An earlier pandas would read a number with many leading zeros as 0."""
WRITTEN_GAP = '"NA "'
"""pandas passes this on as text, so that a row of missing values is not taken for a blank line."""


def read_delimited(path: Path, reading: Reading) -> Table:
    """Read a text file, whose delimiter is found from its first lines."""
    grid = DelimitedText(TextFile(path, reading.skip_rows), reading, reading.skip_rows + 1)
    if reading.transpose:
        return read_rows(grid.rows(), reading, grid.first_line)
    return read_cells(grid, reading)


def read_rows(rows: Iterable[Row], reading: Reading, first_line: int) -> Table:
    """Read rows of cells by the rules for text, by way of a temporary file."""
    origin = Origin.LINES
    if reading.transpose:
        rows = transposed(rows, first_line)
        origin = Origin.TRANSPOSED_LINES
        first_line = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.tsv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t").writerows(map(_on_one_line, rows))
        grid = DelimitedText(TextFile(path, encoding="utf-8"), reading, first_line, "\t", origin)
        return read_cells(grid, reading)


def _on_one_line(row: Row) -> Sequence[str]:
    """Put spaces for the line breaks in a row's cells, and leave a blank row with no cells."""
    if not any(row):
        return []
    if "".join(row).isprintable():  # Nearly every row is, and needs no look at each cell.
        return row
    return [" ".join(cell.splitlines()) for cell in row]


class DelimitedText:
    """The grid of cells in a text file. Its first row is `first_line` of the user's file."""

    def __init__(
        self,
        source: TextFile,
        reading: Reading,
        first_line: int,
        delimiter: str | None = None,
        origin: Origin = Origin.LINES,
    ) -> None:
        """Measure the text and read its head. The `delimiter` is found if it is not given."""
        self.source = source
        self.first_line = first_line
        self.origin = origin
        self.copies = reading.copies
        self.line_count = source.count_lines()
        self.comments: dict[int, Row] = {}

        with source.open() as file:
            lines = [file.readline() for _ in range(LEAST_HEAD_ROWS)]
            lines += file.readlines(HEAD_CHARACTERS)
        lines = lines[:HEAD_ROWS]
        self.delimiter = delimiter or find_delimiter(lines, reading)
        self.head = list(self._split(lines))

        columns = max(map(len, self.head))
        machine.require_memory(BYTES_PER_COLUMN * columns, f"reading its {columns:,} columns")

        # This matches a line's last cell if it marks a missing value, or is a lone pair of quotes.
        marks = "|".join(map(re.escape, MISSING))
        between = r"\s" if self.delimiter == WHITE_SPACE else re.escape(self.delimiter)
        self._last_gap = re.compile(rf'(^|{between}) *(?:"?(?:{marks})"?|^"")(?=[\s{between}]*$)')

    def _split(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.delimiter == WHITE_SPACE:
            lines = (" ".join(line.split()) for line in lines)
        for row in csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True):
            yield list(map(str.strip, row))

    def rows(self) -> Iterator[Row]:
        """Yield every row as text."""
        require_room(self.line_count * max(map(len, self.head)), self.copies)
        with self.source.open() as file:
            yield from self._split(file)

    def widest_row(self) -> int:
        with self.source.open() as file:
            return max(map(len, self._split(line for line in file if not COMMENT.match(line))))

    def body(self, start: int, width: int, decimal: str) -> Iterator[pd.DataFrame]:
        """Yield the rows from `start` in pieces, `width` cells wide. A comment is an empty row."""
        require_room(self.line_count * width, self.copies)
        try:
            yield from self._pieces(start, width, decimal)
        except pd.errors.ParserError as error:
            too_long = re.search(r"in line (\d+), saw (\d+)", str(error))
            if not too_long:
                raise
            place = self.origin.value.format(self.first_line + int(too_long[1]) - 1)
            raise InputError(
                f"{place} has {too_long[2]} values, but the rows above have {width}: "
                "use decimal points, and put quotes around text with commas"
            ) from None

    def _pieces(self, start: int, width: int, decimal: str) -> Iterator[pd.DataFrame]:
        """Parse the body with pandas, which counts lines from the first that is not skipped."""
        with self.source.open() as file:
            yield from pd.read_csv(
                _EditedLines(file, self._for_pandas),
                sep=r"\s+" if self.delimiter == WHITE_SPACE else self.delimiter,
                names=range(width),
                skiprows=start,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal=decimal,
                keep_default_na=False,
                na_values=["", *MISSING],
                chunksize=max(PIECE_CELLS // width, HEAD_ROWS),
                low_memory=False,
                **EVERY_DIGIT,
            )

    def _for_pandas(self, row: int, line: str) -> str:
        """Blank out a comment, and mark a last cell that is missing.

        pandas' own option for comments would also take `#N/A` or `item #3` for one.
        """
        if COMMENT.match(line):
            if re.search(r"\d", line):
                self.comments[row] = next(self._split([line]))
            return "\n"
        if line[-2:-1].isdigit():  # Most lines end in a number, and need no search.
            return line
        return self._last_gap.sub(rf"\1{WRITTEN_GAP}", line, count=1)


class _EditedLines(io.TextIOBase):
    """A file whose lines pass through `edit(row, line)` as they are read."""

    def __init__(self, file: IO[str], edit: Callable[[int, str], str]) -> None:
        self.file = file
        self.edit = edit
        self.rows_read = 0

    def read(self, size: int | None = -1) -> str:
        lines = self.file.readlines(size or -1)
        rows = range(self.rows_read, self.rows_read + len(lines))
        self.rows_read += len(lines)
        return "".join(map(self.edit, rows, lines))
