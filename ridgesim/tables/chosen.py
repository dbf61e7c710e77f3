"""The λ and the stopping time that a rule chose, which a table shows beside its axes."""

import pandas as pd

from ridgesim.rules.predicted import Optimal
from ridgesim.rules.tuned import Tuned
from ridgesim.tables.axes import RULE, GridAxes


def with_chosen(summary: pd.DataFrame, even_if_constant: bool = True) -> pd.DataFrame:
    """Return the axes that vary, and then each value that a rule chose.

    A time that is already an axis, such as [2, 10, optimal], is followed by `time_used`.
    """
    grid = GridAxes(summary)
    axes = grid.shown()
    for name in _chosen_columns(summary, grid):
        if even_if_constant or summary[name].nunique(dropna=False) > 1:
            holds_words = name in axes and not pd.api.types.is_numeric_dtype(axes[name])
            axes[f"{name}_used" if holds_words else name] = summary[name]
    return axes


def _chosen_columns(summary: pd.DataFrame, grid: GridAxes) -> list[str]:
    """List the columns in which a rule chose the value at some point."""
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
    if (points[RULE].isin(Tuned.kinds()) & (points["trials"] > 0)).any():
        return ["Where each trial chooses its own λ, the median is shown."]
    return []
