"""Really leaving one row of a table out, where the shortcut through 1 − Hᵢᵢ has too few digits.

A row that is k spreads out has 1 − Hᵢᵢ of about N/k², which the table's scores give only to within
EPS. Its error is about k times the others', so it is also the row that decides their mean.
"""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.data import Data
from ridgesim.model.decompose import constant_columns, factor_table, standard_units
from ridgesim.numerics.floats import Array, Indices

FARTHEST_LABEL = 1e9
"""A label so many times the others' spread leaves them seven digits, once it is in the mean."""


def alone_in_a_column(table: Data, rows: Indices) -> np.ndarray:
    """Mark the `rows` that are the only one to differ in some column, as a rare category is."""
    is_alone = np.zeros(table.size, bool)
    for column in table.features.T:
        differs = column != np.sort(column[:3])[1]  # At least two of any three are the usual value.
        if np.count_nonzero(differs) == 1:
            is_alone |= differs
    return is_alone[rows]


def errors_by_refitting(table: Data, labels: Array, row: int, nu: Array) -> Array:
    """Fit the other rows with each penalty Nν, and return this row's errors: (outputs, ν).

    `labels` is (N, outputs).
    """
    features = np.delete(table.features, row, axis=0)
    others = np.delete(labels, row, axis=0)
    error_of_mean = labels[row] - others.mean(axis=0)
    if constant_columns(features).all():
        return np.repeat(error_of_mean[:, None], len(nu), axis=1)

    others -= others.mean(axis=0)
    if np.abs(error_of_mean).max() > FARTHEST_LABEL * np.abs(others).max():
        raise InputError(
            f"the label of row {row + 1} is over {FARTHEST_LABEL:g} times farther out than the "
            "others, so a forecast would lose them to rounding: remove the row, or keep n below "
            f"{table.size:,}"
        )

    units = standard_units(table.features) if table.standardize else 1.0  # From all N rows.
    factors = factor_table(features, standardize=False, units=units)
    assert factors.scores is not None
    b = factors.scores.T @ others / len(others)  # (rank, outputs)

    # A large mean has too few digits left for the spread, so it is taken from the differences.
    from_mean = np.subtract(table.features[row], features, dtype=float).mean(axis=0) / units
    sigma = factors.values[:, None]
    gains = np.sqrt(sigma) / (sigma + nu * table.size / len(others))  # (rank, ν)
    return error_of_mean[:, None] - (b.T * (from_mean @ factors.vectors)) @ gains
