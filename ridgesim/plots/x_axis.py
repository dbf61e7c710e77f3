"""Which axis of the grid runs along x, and which settings then stay the same along a curve."""

import pandas as pd

from ridgesim.common.columns import EQUIVALENT, RULES
from ridgesim.estimators.ridge import Ridge
from ridgesim.plots.words import SAME_IN_EVERY_TRIAL
from ridgesim.quantities.base import is_unpredicted
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.chosen import has_tuned_penalty

FEW_SIZES = 3
MANY_VALUES = 8
"""A few n become curves if another axis has more values than there are colours."""
STOPPING = ("time", "steps", "threshold")
"""The estimators' parameters that take the place of λ."""


def default_x(grid: GridAxes) -> str:
    """Choose n if it varies, and otherwise the axis with the most values."""
    table = grid.table
    counts = {"n": grid.settings["n"].nunique(), "lam": table[RULE].nunique()}
    numeric = _numeric_axes(grid)
    counts |= {name: numbers.nunique() for name, numbers in numeric.items() if not numbers.hasnans}

    if _others_run_along_time(grid):
        del counts["lam"]
        # A rule that chooses a new value for each model still gives a curve only one point.
        methods = len(table[["estimator", RULE]].drop_duplicates())
        counts[EQUIVALENT] = min(table.groupby("n")[EQUIVALENT].nunique().max(), methods)

    # The rows that lack an axis become level lines. Such an axis comes last, and so loses a tie.
    for name, numbers in numeric.items():
        if numbers.notna().sum() > numbers.isna().sum():
            counts.setdefault(name, numbers.nunique())

    longest = max(counts, key=counts.__getitem__)
    has_few_sizes = counts["n"] <= FEW_SIZES and counts[longest] > MANY_VALUES
    return longest if counts["n"] == 1 or has_few_sizes else "n"


def _numeric_axes(grid: GridAxes) -> dict[str, pd.Series]:
    """Return the settings, but n and λ, that are a number at every row that has them."""
    found = {}
    for name in grid.settings:
        if name != "lam" and name in (*grid.role_of, *grid.own_parameters, *RULES):
            numbers = grid.numbers(name)
            if numbers.count() == grid.settings[name].count():
                found[name] = numbers
    return found


def _others_run_along_time(grid: GridAxes) -> bool:
    """Say whether ridge's relatives each have one λ, so that only their time moves them along x."""
    table = grid.table
    if EQUIVALENT not in table or grid.settings["estimator"].nunique() == 1:
        return False
    is_relative = (table["estimator"] != Ridge.kind) & ~is_unpredicted(table)
    return table.loc[is_relative, RULE].nunique() == 1


def swept_axis(grid: GridAxes, x: str) -> str:
    """Return the axis that varies along a curve. It is x, unless x follows from other settings."""
    table = grid.table

    def values_on_a_curve(axis: str) -> int:
        return int(table[x].groupby(group_numbers(constant_along(grid, axis))).nunique().max())

    is_given = x in grid.settings and (grid.numbers(x).notna().any() or table["n"].nunique() == 1)
    if is_given or x in ("n", "lam", EQUIVALENT):
        if not grid.own_parameters or values_on_a_curve(x) > 1:
            return x
        return max([x, *grid.own_parameters], key=values_on_a_curve)  # A formula may give x.

    parameters = [name for name in grid.role_of if grid.numbers(name).nunique() > 1]
    return max(["n", "lam", *parameters, *grid.own_parameters], key=values_on_a_curve)


def constant_along(grid: GridAxes, axis: str) -> pd.DataFrame:
    """Return the settings that tell apart the curves along an axis."""
    settings = grid.settings.copy()
    of_rule = [RULE, *grid.parameters(RULE)]
    # A rule that chooses in each trial has another risk than its median λ, so it is not on a curve.
    is_tuned = has_tuned_penalty(grid.table)
    if axis == "lam":
        settings[RULE] = settings[RULE].where(is_tuned, SAME_IN_EVERY_TRIAL)
        return settings.drop(columns=grid.parameters(RULE))

    if axis == EQUIVALENT:  # Ridge runs along λ, and the others along their time at each λ.
        is_ridge = grid.table["estimator"] == Ridge.kind
        rule_matters = is_ridge & is_tuned
        if grid.table.loc[~is_ridge, RULE].nunique() > 1:
            rule_matters |= ~is_ridge
        settings[of_rule] = settings[of_rule].where(rule_matters, axis="index")
        if not rule_matters.any():
            settings = settings.drop(columns=of_rule)
        return settings.drop(columns=list(STOPPING), errors="ignore")

    if axis in settings and axis != "n" and grid.table["n"].nunique() > 1:
        formulas = settings[axis].where(grid.numbers(axis).isna())
        if formulas.notna().any():  # Each formula in n is a curve of its own.
            return settings.assign(**{axis: formulas})
    return settings.drop(columns=axis, errors="ignore")


def group_numbers(table: pd.DataFrame) -> pd.Series:
    """Number a table's distinct rows, in the order in which they first appear."""
    if table.columns.empty:
        return pd.Series(0, table.index)
    return table.groupby(list(table), sort=False, dropna=False).ngroup()
