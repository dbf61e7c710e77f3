"""The λ and the stopping time that a rule chose, which a table shows beside its axes.

They are results, and no axes. So they never head a group of rows, and they get no more digits to
tell apart two values that differ by the round-off of a search.
"""

import numpy as np
import pandas as pd

from ridgesim.rules.predicted import Optimal
from ridgesim.rules.tuned import Tuned
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.digits import brief

SAME_CHOICE = 1e-6
"""A search finds a flat minimum only to about this share, so closer values are the same one."""


def has_tuned_penalty(table: pd.DataFrame) -> pd.Series:
    """Mark the rows at which each trial chooses its own λ."""
    return table[RULE].isin(Tuned.kinds())


def chosen_values(grid: GridAxes) -> pd.DataFrame:
    """Return each column in which a rule chose the value at some point.

    A time that is also an axis, such as [2, 10, optimal], is called `time_used` here.
    """
    values = grid.table[_chosen_columns(grid)]
    return values.rename(columns={name: f"{name}_used" for name in grid.shown()})


def chosen_cells(grid: GridAxes) -> pd.DataFrame:
    """Write the chosen values as text."""
    return chosen_values(grid).map(brief)


def with_chosen(grid: GridAxes) -> pd.DataFrame:
    """Return the axes that vary, and then each chosen value that varies too."""
    chosen = chosen_values(grid)
    varying = [name for name, values in chosen.items() if _varies(values.to_numpy(float))]
    return grid.shown().join(chosen[varying])


def _varies(values: np.ndarray) -> bool:
    return not np.allclose(values, values[0], rtol=SAME_CHOICE, atol=0, equal_nan=True)


def _chosen_columns(grid: GridAxes) -> list[str]:
    """List the columns in which a rule chose the value at some point."""
    summary = grid.table
    names = []
    has_rule = summary[RULE].isin([Optimal.kind, *Optimal.kinds()])
    if summary.loc[has_rule, "lam"].notna().any():  # A regressor has no λ.
        names.append("lam")
    for name in grid.parameters("estimator"):
        if name in summary and grid.settings[name].isin([Optimal.kind]).any():
            names.append(name)
    return names


def notes_on_chosen(points: pd.DataFrame) -> list[str]:
    """Say what the λ that is shown stands for, if it differs from trial to trial."""
    if (has_tuned_penalty(points) & (points["trials"] > 0)).any():
        return ["Where each trial chooses its own λ, the λ shown is their median."]
    return []
