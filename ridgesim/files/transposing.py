"""Turning a grid of cells whose observations are its columns."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.files.cells import require_true_comment
from ridgesim.files.notation import Row, is_comment, is_filled, is_name

Cells = NDArray[np.generic]
"""One row of text. NumPy holds a short cell in 16 bytes, where a list would take 60."""


def transposed(rows: Iterable[Row], first_line: int) -> Iterator[Row]:
    """Yield the columns of a grid, without its blank rows, comments, titles and footnotes."""
    kept: list[Cells] = []
    comments = {}
    for line, row in enumerate(rows, first_line):
        if is_comment(row) and (kept or row[0] != "#"):  # The corner may be headed #.
            comments[line] = row
        elif any(row):
            kept.append(np.array(row, np.dtypes.StringDType()))
    kept = _without_notes(kept)
    if not kept:
        raise InputError("there are no numbers in it")

    width = max(map(len, kept))
    if is_name(str(kept[-1][0])):
        for line, row in comments.items():
            require_true_comment(row, width, f"line {line}")

    grid = np.zeros((len(kept), width), np.dtypes.StringDType())
    if _lacks_corner(kept):
        kept[0] = np.insert(kept[0], 0, "")
    for position, cells in enumerate(kept):
        grid[position, : len(cells)] = cells
    for column in grid.T:
        yield column.tolist()


def _without_notes(rows: list[Cells]) -> list[Cells]:
    """Drop the first and last rows that hold only a few words in their first cell."""

    def is_note(cells: Cells) -> bool:
        first, *others = cells.tolist()
        return is_filled(first) and is_name(first) and not any(others)

    table_rows = [position for position, cells in enumerate(rows) if not is_note(cells)]
    is_one_column = not any(any(cells[1:].tolist()) for cells in rows)
    if is_one_column or not table_rows:
        return rows
    return rows[table_rows[0] : table_rows[-1] + 1]


def _lacks_corner(rows: list[Cells]) -> bool:
    """Say whether the first row is one cell short of all the others, as R writes a header."""
    return {len(cells) for cells in rows[1:]} == {len(rows[0]) + 1} and bool(rows[1][-1])
