"""Points that have no place on the x axis, and are drawn across it as level lines.

Plain ridge has no number of random features, and d = ∞ lies beyond every finite d. Each is a level
to which a curve along that axis can be compared.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ridgesim.common.columns import EQUIVALENT, of
from ridgesim.plots import words
from ridgesim.plots.arrangement import Curve, Facet
from ridgesim.plots.layout import Layout
from ridgesim.plots.series import END_OF_LEVEL, column
from ridgesim.quantities.base import is_unpredicted
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.chosen import has_tuned_penalty

SAME_POINT = ["n", "lam", "tau", of("risk", "theory"), of("risk", "median")]
"""A case is repeated at each value of a parameter that it does not use. These then stay alike."""


def without_unused_penalties(grid: GridAxes) -> GridAxes:
    """Take λ from the rows of a user's regressor, which never sees it, if other rows use theirs."""
    is_unused = is_unpredicted(grid.table) & ~has_tuned_penalty(grid.table).to_numpy()
    if is_unused.all() or not is_unused.any():
        return grid
    return GridAxes(grid.table.assign(lam=grid.table["lam"].mask(is_unused)))


class Levels:
    """The level lines of one figure. `any_left_out` says whether some point had no level either."""

    def __init__(self, grid: GridAxes, x: str, layout: Layout) -> None:
        """Take the whole table, of which some row must have a finite `x`."""
        self.table = grid.table
        self.x = x
        self.layout = layout
        # Where a result such as λ⋆ is null, it is unknown, and a level would mean nothing.
        self.is_setting = x in (*grid.settings, "d", "lam", EQUIVALENT)
        self.any_left_out = False

    def split_off(self, facet: Facet) -> Facet:
        """Return the facet with a level line in place of each point that has no finite x."""
        ends = self._ends(facet)
        curves = []
        levels = []
        for curve in facet.curves:
            is_placed = np.isfinite(column(curve.rows, self.x))
            if is_placed.any():
                curves.append(replace(curve, rows=curve.rows[is_placed]))

            for value, rows in curve.rows[~is_placed].groupby(self.x, dropna=False):
                points = rows.drop_duplicates(rows.columns.intersection(SAME_POINT))
                if self.is_setting and len(points) == 1:
                    levels.append(self._level(curve, points, value, ends))
                else:  # They vary along another axis, so no one level stands for them.
                    self.any_left_out = True
        return Facet(facet.title, curves + levels)

    def _level(self, curve: Curve, point: pd.DataFrame, value: float, ends: list[float]) -> Curve:
        """Repeat a point at both `ends`. Its x, which is `value`, becomes part of its mark."""
        rows = pd.concat([point.assign(**{END_OF_LEVEL: end}) for end in ends])
        said = words.absent(self.x) if pd.isna(value) else words.setting(self.x, value)
        return Curve(rows, curve.hue, curve.mark + said)

    def _ends(self, facet: Facet) -> list[float]:
        """Return the least and the greatest x that the facet shows, or one if they are the same."""
        xs = np.concatenate([column(curve.rows, self.x) for curve in facet.curves])
        if np.isnan(xs).all():
            xs = column(self.table, self.x)
        if self.layout.extend is not None:
            xs = np.append(xs, self.layout.extend)

        low, high = self.layout.xlim
        low = np.nanmin(xs) if low is None else low
        high = np.nanmax(xs) if high is None else high
        return sorted({low, high})
