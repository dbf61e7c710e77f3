"""A table as aligned text that fits a terminal, however many axes it has and however long they are.

No cell is ever cut. If the rows would be too wide, some axes become headings above groups of rows.
If the values alone would be too wide, the table is printed again for those that are left over.
"""

import numpy as np
import pandas as pd

from ridgesim.common.lines import WIDTH, columns_of, one_line, wrapped
from ridgesim.tables.digits import axis_cells, is_numeric

SHOWN = 20
"""The most rows of a table that is only a glimpse."""
GAP = "  "
ROOM_FOR_AXES = 20
"""The values leave at least so many columns to the axes."""


class _Column:
    """A heading and its cells, as text."""

    def __init__(self, heading: object, cells: list[str]) -> None:
        self.heading = one_line(str(heading))
        self.cells = cells
        self.is_number = is_numeric(cells)
        self.width = max(map(columns_of, {self.heading, *cells}))

    def padded(self, text: str) -> str:
        """Set numbers to the right, and words to the left."""
        spaces = " " * (self.width - columns_of(text))
        return spaces + text if self.is_number else text + spaces


def aligned(axes: pd.DataFrame, values: pd.DataFrame) -> str:
    """Set the `axes`, which say what each row is, beside the `values`, which are already text."""
    axis_columns = [_Column(name, axis_cells(column)) for name, column in axes.items()]
    value_columns = [_Column(name, list(column)) for name, column in values.items()]

    room = WIDTH - min(_width(axis_columns) + len(GAP), ROOM_FOR_AXES)
    blocks: list[list[_Column]] = [[]]
    for column in value_columns:
        if blocks[-1] and _width([*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join(_block(axis_columns, block, len(values)) for block in blocks)


def evenly_spaced(table: pd.DataFrame, most: int = SHOWN) -> pd.DataFrame:
    """Pick at `most` so many rows, from the first to the last."""
    count = min(most, len(table))
    return table.iloc[np.linspace(0, len(table) - 1, count).round().astype(int)]


def _width(columns: list[_Column]) -> int:
    return sum(column.width for column in columns) + len(GAP) * (len(columns) - 1)


def _block(axes: list[_Column], values: list[_Column], rows: int) -> str:
    """Write one table, with as few of the axes in headings as will make it fit."""
    beside = list(axes)
    while beside and _width([*beside, *values]) > WIDTH:
        beside.remove(max(beside, key=_worth_as_heading))
    above = [column for column in axes if column not in beside]
    columns = [*beside, *values]

    groups: dict[str, list[int]] = {}
    for row in range(rows):
        heading = ", ".join(f"{column.heading} = {column.cells[row]}" for column in above)
        groups.setdefault(heading, []).append(row)

    lines = [GAP.join(column.padded(column.heading) for column in columns)]
    for heading, members in groups.items():
        if heading:
            lines.append(wrapped(f"{heading}:", indent=GAP))
        for row in members:
            lines.append(GAP.join(column.padded(column.cells[row]) for column in columns))
    return "\n".join(line.rstrip() for line in lines)


def _worth_as_heading(column: _Column) -> float:
    """Prefer an axis that is wide, and has few values and so makes few groups."""
    return column.width / len(set(column.cells))
