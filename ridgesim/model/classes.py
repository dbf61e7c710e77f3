"""Class labels: turning them into a target, and reading a prediction as a class."""

from typing import Any

import numpy as np

from ridgesim.errors import InputError
from ridgesim.numerics.floats import Array, Indices, first

FEWEST_ROWS_A_CLASS = 2
MANY_CLASSES = 20
"""More values than this, with fewer rows each than that, are measurements or names of rows."""
TIED_PREDICTIONS = 1e-12
"""Predictions this close, relatively, are equal. Otherwise rounding would choose the class."""


def is_text(labels: Any) -> bool:
    """Tell whether labels are one column of words, which can only be the names of classes."""
    cells = np.asarray(labels, dtype=object) if not hasattr(labels, "dtype") else np.asarray(labels)
    if cells.dtype.kind not in "OU" or cells.shape[1:] not in ((), (1,)) or not cells.ndim:
        return False
    words = {cell for cell in cells.ravel().tolist() if isinstance(cell, str)}
    return bool(words) and not any(map(_is_number, words))


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def indicators(labels: Any) -> Array:
    """Return a column of 0 and 1 for each class, in sorted order: (rows, classes)."""
    cells = np.asarray(labels, dtype=object)
    if not cells.ndim or cells.shape[1:] not in ((), (1,)):
        message = f"one_hot takes one column of classes, but the target has shape {cells.shape}"
        raise InputError(message, "target")
    cells = cells.ravel()
    is_missing = np.array([_is_missing(cell) for cell in cells.tolist()])
    if (row := first(is_missing)) is not None:
        raise InputError(f"target has a missing value in row {row + 1}", "target")

    classes, codes = np.unique(np.array(cells.tolist()), return_inverse=True)
    if _are_too_many(len(classes), len(cells)):
        raise InputError(
            f"the target has {len(classes):,} distinct values in {len(cells):,} rows, which is too "
            "many for classes: give it as numbers, without one_hot",
            "target",
        )
    return (codes[:, None] == np.arange(len(classes))).astype(float)


def _is_missing(cell: object) -> bool:
    """Tell whether a cell is None, NaN or one of pandas' missing values."""
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")


def _are_too_many(classes: int, rows: int) -> bool:
    return classes > MANY_CLASSES and rows < FEWEST_ROWS_A_CLASS * classes


class Classes:
    """The classes of a `target`, (N, outputs): one column of two values, or a column a class."""

    def __init__(self, target: Array) -> None:
        """Refuse a target that is neither."""
        values = np.unique(target).astype(float)
        rows, outputs = target.shape
        if outputs == 1 and len(values) != 2:
            raise InputError(_not_two_values(len(values), rows))
        if outputs > 1 and (len(values) != 2 or ((target == values[1]).sum(axis=1) != 1).any()):
            raise InputError(
                f"error_rate needs one class a row, but the target's {outputs} columns are not "
                "one-hot: give one column of classes as the target, with one_hot"
            )
        if _are_too_many(outputs, rows):
            raise InputError(_not_two_values(outputs, rows))
        self.midpoint = values.mean()
        self.label_size = float(np.abs(values).max())
        self.of_rows = self.nearest(target.T, least_size=0)

    def nearest(self, outputs: Array, least_size: float) -> Indices:
        """Return the class of each prediction, or the first in a tie: (outputs, …) → (…).

        A prediction is taken to have the rounding error of a number of at least the `least_size`.
        """
        if len(outputs) == 1:
            margin = TIED_PREDICTIONS * max(abs(self.midpoint), least_size)
            return (outputs[0] > self.midpoint + margin).astype(np.intp)
        largest = outputs.max(axis=0)
        margins = TIED_PREDICTIONS * np.maximum(np.abs(largest), least_size)
        return (outputs >= largest - margins).argmax(axis=0)


def _not_two_values(values: int, rows: int) -> str:
    """Say why a column with so many distinct values has no error rate."""
    if values == 1:
        return "error_rate needs two classes or more, but the target has only one value"
    fault = f"error_rate needs classes, but the target has {values:,} distinct values"
    if _are_too_many(values, rows):
        return f"{fault} in {rows:,} rows: drop error_rate, as risk is the error of a regression"
    return f"{fault} in one column: add one_hot if they are classes, or else drop error_rate"
