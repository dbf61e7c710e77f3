"""Arrays and DataFrames as tables, whether a program gave them or a binary file held them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table


def in_memory(value: Any, reading: Reading) -> Table:
    """Make a table of a DataFrame, a Series, an array or nested lists."""
    if getattr(getattr(value, "dtype", None), "names", None):  # NumPy's records.
        value = pd.DataFrame(value)
    if isinstance(value, pd.DataFrame | pd.Series):
        return from_frame(pd.DataFrame(value), reading)
    try:
        array = np.ma.filled(value * 1.0, np.nan) if np.ma.isMA(value) else np.asarray(value)
    except ValueError:
        raise InputError("must be real numbers, in rows of equal length") from None
    return from_array(array, reading)


def from_array(array: np.ndarray, reading: Reading, heading: str | None = None) -> Table:
    """Make a table of an array, after skipping rows and transposing. A vector stays a column."""
    if reading.skip_rows:
        array = _after_skipping(np.atleast_1d(array), reading)
    if reading.transpose:
        array = array.T
    return _numbered(Table.of_array(array, heading), reading)


def from_frame(frame: pd.DataFrame, reading: Reading) -> Table:
    """Make a table of a DataFrame, after skipping rows and transposing."""
    if frame.empty:
        raise InputError("must not be empty")
    has_labels = not frame.index.equals(pd.RangeIndex(len(frame)))
    frame = _after_skipping(frame, reading)
    if not has_labels:
        frame = frame.reset_index(drop=True)
    if not reading.transpose:
        return _numbered(Table.of_frame(frame), reading)

    first_column = frame.iloc[:, 0]
    if not has_labels and pd.api.types.is_string_dtype(first_column):
        frame = frame.iloc[:, 1:].set_axis(first_column)  # These names become the headings.
    return Table.of_frame(frame.T.infer_objects())


def _after_skipping(rows: Any, reading: Reading) -> Any:
    if reading.skip_rows >= len(rows):
        message = f"skipping {reading.skip_rows:,} of its {len(rows):,} rows leaves none"
        raise InputError(message, "skip_rows")
    return getattr(rows, "iloc", rows)[reading.skip_rows :]


def _numbered(table: Table, reading: Reading) -> Table:
    """Number the rows as the source does, so that messages count those that were skipped."""
    if reading.transpose or not reading.skip_rows:
        return table
    return replace(table, lines=reading.skip_rows + 1 + np.arange(len(table)))
