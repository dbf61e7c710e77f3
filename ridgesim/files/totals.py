"""Last rows that total the others, and are not data."""

import re

import numpy as np

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table
from ridgesim.model.precision import Stored
from ridgesim.system.progress import notice

FEWEST_SUMMED = 3
"""A row is taken for a total only if at least so many rows stand above it."""
LABELLED_TOLERANCE = 1e-3
"""A row that is labelled as a total is left out if it is the sum to within this share."""
UNLABELLED_TOLERANCE = 1e-4
"""A row with no such label is asked about if it is the sum to within this share."""
OUTLYING_TOLERANCE = 0.05
"""So is one that lies outside the range of the others, and is the sum to within this share."""
SUMMARY_WORDS = "totals?|sums?|summe|gesamt|trace|mean|average|avg|median|std|sd|all"
SUMMARY = re.compile(rf"(grand |sub-?)?({SUMMARY_WORDS})\W*(\(.*\))?", re.IGNORECASE)


def without_totals(table: Table, reading: Reading) -> Table:
    """Drop last rows that are called totals or means, and are. Refuse one that only may be."""
    if reading.transpose and reading.shape == "table":
        table = _without_total_column(table, reading)
    if reading.shape == "square" or len(table) <= FEWEST_SUMMED:
        return table
    if reading.shape == "table" and _is_labelled_as_summary(table, 0):
        raise _in_doubt(table, 0, "is labelled like a total", "rename it")

    end = len(table)
    while end > FEWEST_SUMMED and _is_labelled_as_summary(table, end - 1):
        end -= 1
    if end == len(table):
        if reading.shape == "table" and table.width > 1 and _ends_in_a_sum(table.numbers):
            raise _in_doubt(table, end - 1, "is the sum of the others, like a total", "move it up")
        return table

    for row in range(end, len(table)):
        if _is_sum_or_mean(table.numbers[row], table.numbers[:end]):
            continue
        if reading.shape == "vector" and not reading.zero_is_harmless:
            return table  # A coefficient's feature may be called "total".
        raise _in_doubt(table, row, "is labelled like a total", "rename it")
    notice(f"Leaving out {table.place(end)} and any below, which total the others.")
    return table.rows(slice(end))


def _without_total_column(table: Table, reading: Reading) -> Table:
    """Drop a transposed file's last row, now a column, if it is a total that is not asked for."""
    heading = table.headings[-1] if table.headings else ""
    if not SUMMARY.fullmatch(heading) or heading.casefold() in reading.names:
        return table
    if not _is_sum_or_mean(table.numbers[:, -1], table.numbers[:, :-1].T):
        return table
    notice(f"Leaving out the row {heading!r}, which totals the others.")
    return table.columns(range(table.width - 1))


def _in_doubt(table: Table, row: int, cause: str, remedy: str) -> InputError:
    return InputError(f"{table.place(row)} {cause}: delete it, or if it is data {remedy}")


def _is_labelled_as_summary(table: Table, row: int) -> bool:
    """Say whether a row has a word such as Total. A class called "average" has other rows too."""
    words = [cells[row] for cells in table.text.values()]
    if table.labels is not None:
        words.append(table.labels[row])
    for word in words:
        if SUMMARY.fullmatch(str(word)):
            uses = sum((cells == word).sum() for cells in table.text.values())
            if uses <= 1:
                return True
    return False


def _ends_in_a_sum(numbers: Stored) -> bool:
    last = numbers[-1]
    others = numbers[:-1]
    is_beyond = (last > np.fmax.reduce(others)) | (last < np.fmin.reduce(others))
    is_outlying = 2 * is_beyond.sum() > len(last)
    return _is_sum(last, others, OUTLYING_TOLERANCE if is_outlying else UNLABELLED_TOLERANCE)


def _is_sum_or_mean(row: Stored, others: Stored) -> bool:
    return any(_is_sum(row * scale, others, LABELLED_TOLERANCE) for scale in (1, len(others)))


def _is_sum(row: Stored, others: Stored, tolerance: float) -> bool:
    """Say whether most of a row's numbers sum their columns. One of ids need not be summed."""
    columns = np.flatnonzero(np.isfinite(row))
    sums = np.add.reduce(others, axis=0, where=np.isfinite(others), dtype=float)[columns]
    is_close = np.isclose(row[columns], sums, rtol=tolerance, atol=0)
    return bool(2 * (is_close & (sums != 0)).sum() > len(columns))
