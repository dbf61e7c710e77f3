"""A first or a last row of numbers that may not be data: numeric headings, and totals."""

import re

import numpy as np

from ridgesim.errors import InputError
from ridgesim.files.layout import header_or_data
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table
from ridgesim.model.precision import Stored
from ridgesim.progress import notice
from ridgesim.values import show

COMPARED_ROWS = 200
FAR_OUTSIDE = 10
"""A heading stands this many times the other rows' range outside that range."""
LONG_RUN = 6
"""So many numbers are seldom in order by chance."""
FEWEST_SUMMED = 3
ROUNDED, ROUGHLY = 1e-3, 0.05
"""A total is dropped if it is the sum to the first share, and asked about to the second."""
SUMMARIES = "totals?|sums?|summe|gesamt|trace|mean|average|avg|median|std|sd|all"
SUMMARY = re.compile(rf"(grand |sub-?)?({SUMMARIES})\W*(\(.*\))?", re.IGNORECASE)


def with_numeric_header(table: Table, reading: Reading, rows: int | None = None) -> Table:
    """Take the first row as headings if it is that. `rows` is the right length, if it is known."""
    if table.headings or reading.header is False or len(table) < 2:
        return table
    if not (reading.header or _is_header(table, reading, rows)):
        return table
    headings = ["" if np.isnan(value) else show(float(value)) for value in table.numbers[0]]
    for j, cells in table.text.items():
        headings[j] = cells[0] or ""
    rest = table.rows(slice(1, None))
    return rest if headings == list(map(str, range(table.width))) else rest.with_headings(headings)


def _is_header(table: Table, reading: Reading, rows: int | None) -> bool:
    cornered = table.width > 1 and table.rows(slice(1)).missing()[0, 0]
    if cornered and (reading.shape == "square" or table.rows(slice(1, None)).is_identifier(0)):
        # The empty corner above row labels, unless it is a gap in a row of numbers.
        top = table.numbers[0, 1:]
        if np.isfinite(top).all() and ((top % 1).any() or len(set(top)) < len(top)):
            raise header_or_data(table.place(0), ["", *map(show, top.tolist())])
        return True
    numeric = [j for j in range(table.width) if j not in table.text]
    first, others = table.numbers[0, numeric], table.numbers[1:COMPARED_ROWS, numeric]
    counting = len(first) > 0 and (first == np.arange(len(first))).all()
    if reading.shape == "square":
        return len(table) == len(numeric) + 1
    if rows is not None:
        return counting and len(table) == rows + 1
    if counting and len(first) > 2 and (others % 1 != 0).all():
        return True  # The headings that pandas makes up.
    if reading.shape == "vector":
        harmless = reading.zero_is_harmless and table.width == 1
        in_doubt = counting and table.lines is not None and not harmless
    else:
        in_doubt = (
            (counting and len(first) > 1) or _is_scale(first, others) or _is_far(first, others)
        )
    if in_doubt:
        raise header_or_data(table.place(0), [show(float(value)) for value in first])
    return False


def _is_scale(first: Stored, others: Stored) -> bool:
    """Whether it runs in order as years or wavelengths do, and the other rows do not."""

    def runs(rows: Stored) -> np.ndarray:
        steps = np.diff(rows)
        ordered = (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)
        even = np.isclose(steps, steps[..., :1], rtol=1e-6, atol=0).all(axis=-1)
        return ordered & (even | (rows % 1 == 0).all(axis=-1) | (len(first) >= LONG_RUN))

    return len(first) > 2 and bool(runs(first)) and not runs(others).any()


def _is_far(first: Stored, others: Stored) -> bool:
    if len(first) < 2 or len(others) < 2:
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    outside = np.maximum(first - high, low - first) > FAR_OUTSIDE * (high - low)
    return 2 * (outside & (high > low)).sum() > len(first)


def without_totals(table: Table, reading: Reading) -> Table:
    """Drop last rows that are called totals or means, and are. Refuse one that may be."""
    if reading.shape == "square" or len(table) <= FEWEST_SUMMED:
        return table
    if reading.shape == "table" and _is_named_summary(table, 0):
        raise _in_doubt(table, 0, "is labelled like a total", "rename it")
    end = len(table)
    while end > FEWEST_SUMMED and _is_named_summary(table, end - 1):
        end -= 1
    body = table.numbers[:end]
    if end == len(table):
        if reading.shape == "table" and table.width > 1 and _may_be_total(body[-1], body[:-1]):
            raise _in_doubt(table, end - 1, "is the sum of the others, like a total", "move it up")
        return table
    for row in range(end, len(table)):
        if not any(_is_sum(table.numbers[row] * k, body, ROUNDED) for k in (1, end)):
            if reading.shape == "vector" and not reading.zero_is_harmless:
                return table  # A coefficient's feature may be called so.
            raise _in_doubt(table, row, "is labelled like a total", "rename it")
    notice(f"Leaving out {table.place(end)} and any below, which total the others.")
    return table.rows(slice(end))


def _in_doubt(table: Table, row: int, cause: str, remedy: str) -> InputError:
    return InputError(f"{table.place(row)} {cause}: delete it, or if it is data {remedy}")


def _may_be_total(last: Stored, others: Stored) -> bool:
    beyond = (last > np.fmax.reduce(others)) | (last < np.fmin.reduce(others))
    return _is_sum(last, others, ROUGHLY if 2 * beyond.sum() > len(last) else ROUNDED / 10)


def _is_named_summary(table: Table, row: int) -> bool:
    cells = [cells[row] for cells in table.text.values()]
    cells += [] if table.labels is None else [table.labels[row]]
    alone = [cell for cell in cells if SUMMARY.fullmatch(str(cell))]
    # A category may be called "average" too, but then other rows have it.
    return any(sum((own == cell).sum() for own in table.text.values()) <= 1 for cell in alone)


def _is_sum(last: Stored, others: Stored, tolerance: float) -> bool:
    """In most of the columns that have a number there: a column of ids need not be summed."""
    columns = np.flatnonzero(np.isfinite(last))
    sums = np.add.reduce(others, axis=0, where=np.isfinite(others), dtype=float)[columns]
    close = np.isclose(last[columns], sums, rtol=tolerance, atol=0)
    return 2 * (close & (sums != 0)).sum() > len(columns)
