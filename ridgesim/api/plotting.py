"""Drawing a table or a result from Python."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from ridgesim.api.plot_keys import PlotKeys, figure_of
from ridgesim.api.results import Result, summarize
from ridgesim.common.columns import CURVE
from ridgesim.errors import InputError
from ridgesim.tables.csv_text import restored

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLACING = ("spectrum_kind", "d_over_n", "d", "n", "lam", "risk_theory")
"""A point cannot be placed in a figure without these columns."""


def plot(
    table: pd.DataFrame | Result,
    ax: "Axes | Sequence[Axes] | None" = None,
    **keys: Unpack[PlotKeys],
) -> "Figure":
    """Draw the simulation against the theory.

    Parameters
    ----------
    table
        A summary, a trials table or `predict`'s table, whose theory is drawn through its own
        points. Or a `Result`, whose theory is drawn smoothly.
    ax
        Draw every curve on these matplotlib axes: one, or one for each of `rows`. One shows the
        risk unless `rows` says otherwise.
    **keys
        A config's `plot` keys: `x`, `rows`, `columns`, `color`, `xscale`, `yscale`, `xlim`, `ylim`,
        `spread`, `statistic`, `extend`, `size`, `title`, `xlabel` and `ylabel`.

    Returns
    -------
    Figure
        To restyle or save. It shows in a notebook, and with `plt.show()`.

    Examples
    --------
    >>> figure = plot(predict(PowerLaw(2), TopK(10), n=[10, 100, 1000]), rows="risk")
    >>> figure.axes[0].get_xscale()
    'log'
    """
    if isinstance(table, Result):
        return table.plot(ax, **keys)
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise InputError("plot takes a Result, or a table from simulate, predict or summarize")
    table = restored(table)
    if lacking := [name for name in (*CURVE, *PLACING) if name not in table]:
        raise InputError(f"plot needs the table's own keys, and this lacks {', '.join(lacking)}")
    if "trial" in table:
        table = summarize(table)
    return figure_of(table if "trials" in table else table.assign(trials=0), dict(keys), ax, None)
