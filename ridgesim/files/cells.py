"""From a grid of cells, such as a CSV file's or a spreadsheet's, to a table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim.common.values import counted, show
from ridgesim.errors import InputError
from ridgesim.files.layout import Layout
from ridgesim.files.notation import UNNAMED, Row, decimal_mark, is_comment, is_number
from ridgesim.files.reading import Reading
from ridgesim.files.table import Origin, Table
from ridgesim.system.progress import notice

HEAD_ROWS = 200
"""The rows that are looked at to decide the layout."""


class Grid(Protocol):
    """Rows of cells, counted from 0, of which only the first few are held at once."""

    head: list[Row]
    """The first rows as stripped text, with blank ones and comments included."""
    comments: dict[int, Row]
    """The comments that hold a digit, by row. It is complete once the body has been read."""
    first_line: int
    origin: Origin

    def body(self, start: int, width: int, decimal: str) -> Iterable[pd.DataFrame]:
        """Yield the rows from `start` in pieces, `width` cells wide. A comment is an empty row."""

    def widest_row(self) -> int:
        """Count the cells of the widest row."""


def read_cells(grid: Grid, reading: Reading) -> Table:
    """Find a grid's header, and parse the rows below it."""

    def place(row: int) -> str:
        return grid.origin.value.format(grid.first_line + row)

    later_width = grid.widest_row() if _may_be_triangle(grid.head, reading) else 0
    layout = Layout(grid.head, reading, place, later_width)
    header, start = layout.header_and_start()
    first_rows = [row for row in grid.head[start:] if not is_comment(row)]
    if not any(map(any, first_rows)):
        raise InputError("there are no numbers in it")

    headings = [] if header is None else _headings(layout.cells(header), first_rows, later_width)
    width = max(later_width, len(headings), *map(len, first_rows))
    decimal = decimal_mark(first_rows)
    table, written = _joined(grid.body(start, width, decimal), width, decimal)
    lines = grid.first_line + start + np.arange(len(table))
    table = _without_blanks(replace(table, lines=lines, origin=grid.origin), written)

    if 0 in table.text:
        for row, cells in _doubtful_comments(grid, header, start, reading).items():
            require_true_comment(cells, width, place(row))
    if header is None:
        return _without_blank_columns(table, first_rows, reading)
    _refuse_extra_cells(table, len(headings))
    return table.with_headings(headings + [""] * (width - len(headings)))


def _doubtful_comments(
    grid: Grid, header: int | None, start: int, reading: Reading
) -> dict[int, Row]:
    """Return the comments that stand where data could: anywhere, unless a header is above them."""
    if header is not None and (reading.header or not is_comment(grid.head[header])):
        return {row: cells for row, cells in grid.comments.items() if row >= start}
    above = {row: cells for row, cells in enumerate(grid.head[:start]) if is_comment(cells)}
    return above | grid.comments


def require_true_comment(cells: Row, width: int, place: str) -> None:
    """Refuse a comment that has the cells of a row, in a table whose first column is text."""
    if len(cells) == width and any(map(is_number, cells[1:])):
        raise InputError(
            f"{place} starts with {cells[0]!r}, so it could be a comment or a row of data: "
            "delete the line, or if it is data take away the #"
        )


def _may_be_triangle(head: list[Row], reading: Reading) -> bool:
    """Say whether a matrix's rows still grow at the end of the head."""
    lengths = [len(row) for row in head if any(row) and not is_comment(row)]
    return reading.shape == "square" and len(lengths) > 1 and lengths[-1] > lengths[-2]


def _headings(header: Row, below: list[Row], triangle_width: int) -> list[str]:
    """Line the header up with the rows `below`. R gives its row names no heading."""
    headings = [UNNAMED.sub("", cell) for cell in header]
    rows = [row for row in below if any(map(is_number, row))]
    widths = {triangle_width} if triangle_width else set(map(len, rows))
    if widths == {len(headings) + 1} and any(row[-1] for row in rows):
        return ["", *headings]
    return headings


def _joined(
    pieces: Iterable[pd.DataFrame], width: int, decimal: str
) -> tuple[Table, NDArray[np.int64]]:
    """Parse and stack the pieces, and count the cells that are written in each row.

    A mark such as NA counts as written. The numbers grow in place, so they are held only once.
    """
    numbers = np.empty((0, width))
    written = []
    words = []
    for cells in pieces:
        piece = Table.of_cells(cells, decimal)
        start = len(numbers)
        numbers.resize((start + len(piece), width), refcheck=False)
        numbers[start:] = piece.numbers
        written.append(cells.notna().sum(axis="columns").to_numpy())
        words += [(column, start, text) for column, text in piece.text.items()]

    # A column that is text in one piece is text in all, so its numbers are written out again.
    text = {column: np.full(len(numbers), None) for column, _, _ in words}
    for column, column_text in text.items():
        has_number = ~np.isnan(numbers[:, column])
        column_text[has_number] = list(map(show, numbers[has_number, column].tolist()))
    for column, start, piece_text in words:
        text[column][start : start + len(piece_text)] = piece_text
    return Table(numbers, text), np.concatenate(written)


def _without_blanks(table: Table, written: NDArray[np.int64]) -> Table:
    """Drop the empty rows, and the footnotes, given how many cells are `written` in each row."""
    kept = written > 0
    for row in range(len(table) - 1, 0, -1):
        words = sum(cells[row] is not None for cells in table.text.values())
        if written[row] > words or words == table.width or not np.isnan(table.numbers[row]).all():
            break
        kept[row] = False
    if kept.all():
        return table
    end = int(np.flatnonzero(kept).max(initial=0)) + 1
    return table.rows(slice(end) if kept[:end].all() else kept)  # A slice needs no copy.


def _without_blank_columns(table: Table, first_rows: list[Row], reading: Reading) -> Table:
    """Drop the empty columns of a table with no header, and say so if that moves its positions.

    A column of marks such as NA stays, or its position would stand for the next one.
    """
    written = {column for row in first_rows for column, cell in enumerate(row) if cell}
    kept = table.without_spacers(written)
    if reading.names and kept.width < table.width:
        notice(
            f"Passed over {counted(table.width - kept.width, 'empty column')}. "
            f"Positions count only the {kept.width:,} with values."
        )
    return kept


def _refuse_extra_cells(table: Table, headed: int) -> None:
    extra = ~table.columns(range(headed, table.width)).missing()
    if extra.any():
        raise InputError(
            f"{table.place(int(extra.any(axis=1).argmax()))} has more values than the header's "
            f"{headed}: use decimal points, and put quotes around text with commas"
        )
