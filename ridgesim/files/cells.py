"""From a grid of cells, such as a CSV file's or a spreadsheet's, to a table."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.layout import Layout, Rows, is_comment, is_number
from ridgesim.files.reading import Reading
from ridgesim.files.table import UNNAMED, Table
from ridgesim.values import show

HEAD_ROWS = 200
"""The rows that are looked at to decide the layout."""
DECIMAL_COMMA = re.compile(r"[-+−]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+([eE][-+]?\d+)?$")
"""A comma that cannot be a separator of thousands."""

Body = Callable[[int, int, str], Iterable[pd.DataFrame]]
"""The cells after so many rows, so many columns wide, given the decimal mark."""


def read_cells(head: Rows, body: Body, reading: Reading) -> Table:
    """`head` has the first rows as text, blank ones and `# comments` included."""
    head = [[cell.strip() for cell in row] for row in head]
    layout = Layout(head)
    header, start = layout.header_and_start(reading)
    width = max(map(len, (row for row in head[start:] if not is_comment(row))), default=0)
    if not width:
        raise InputError("there are no numbers in it")
    headings = None if header is None else _headings(layout.cells(header), head[start:])
    width = max(width, len(headings or ()))
    numbers = [cell for row in head[start:] for cell in row if is_number(cell)]
    commas = sum(bool(DECIMAL_COMMA.match(cell)) for cell in numbers)
    decimal = "," if commas > sum("." in cell and "," not in cell for cell in numbers) else "."
    table, filled = _joined(body(start, width, decimal), width, decimal)
    table = _without_blanks(replace(table, lines=start + 1 + np.arange(len(table))), filled)
    if headings is None:
        return table.without_spacers()
    table = replace(table, headings=headings + [""] * (width - len(headings)))
    _refuse_extra_cells(table, len(headings))
    return table.with_headings(table.headings or [])


def _headings(header: list[str], below: Rows) -> list[str]:
    headings = [UNNAMED.sub("", cell) for cell in header]
    rows = [row for row in below if any(map(is_number, row)) and not is_comment(row)]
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
