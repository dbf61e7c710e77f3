"""What a user does with tables in Python: hold them, summarise them and plot them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd

from ridgesim.common.columns import CURVE
from ridgesim.common.values import counted
from ridgesim.config.case import Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.plots import layout
from ridgesim.tables import summarize as summaries
from ridgesim.tables.verdict import verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLACING = ("spectrum_kind", "d_over_n", "d", "n", "lam", "risk_theory")


class PlotKeys(TypedDict, total=False):
    """The keys of a config's `plot`."""

    x: str
    rows: str | Sequence[str]
    columns: str
    color: str
    xscale: Literal["linear", "log"]
    yscale: Literal["linear", "log"]
    spread: bool
    statistic: Literal["median", "mean"]
    extend: float
    size: tuple[float, float]
    title: str
    xlabel: str
    ylabel: str | Sequence[str]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A finished sweep.

    Attributes
    ----------
    trials
        A row for each grid point and trial.
    summary
        A row for each grid point.
    """

    trials: pd.DataFrame
    summary: pd.DataFrame
    _plot: Mapping[str, object] = field(default_factory=dict)
    _study: Callable[[], Study] | None = None

    @property
    def verdict(self) -> str:
        """How far the simulated risk is from the theory, and what the finite-n test found."""
        return verdict(self.summary)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, **keys: Unpack[PlotKeys]) -> "Figure":
        """Draw the sweep's figure, with its theory as smooth curves. See `ridgesim.plot`.

        The config's own `plot` keys hold unless they are given here.
        """
        own = {key: value for key, value in self._plot.items() if ax is None or key != "rows"}
        return _figure(self.summary, own | dict(keys), ax, study_if_known(self._study))

    def __repr__(self) -> str:
        points, rows = counted(len(self.summary), "point"), counted(len(self.trials), "row")
        return f"<Result: {points} in .summary, {rows} in .trials>\n{self.verdict}"


def study_if_known(read: Callable[[], Study] | None) -> Study | None:
    """The tables can be drawn without it, if a kind of the user's or an input file is not here."""
    with suppress(InputError):
        return read() if read else None
    return None


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    """The summary of a trials table: a row for each grid point.

    Parameters
    ----------
    trials
        What `simulate` returned. It may be filtered, or several stacked.

    Examples
    --------
    >>> summarize(simulate(PowerLaw(2), TopK(10), n=[50, 100])).trials.tolist()
    [20, 20]
    """
    if not isinstance(trials, pd.DataFrame):
        raise InputError(f"summarize takes a trials table, got {type(trials).__name__}")
    return summaries.summarize(trials)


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
        A config's `plot` keys: `x`, `rows`, `columns`, `color`, `xscale`, `yscale`, `spread`,
        `statistic`, `extend`, `size`, `title`, `xlabel` and `ylabel`.

    Returns
    -------
    Figure
        To restyle or save. It shows in a notebook.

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
    if lacking := [name for name in (*CURVE, *PLACING) if name not in table]:
        raise InputError(f"plot needs the table's own keys, and this lacks {', '.join(lacking)}")
    if "trial" in table:
        table = summarize(table)
    return _figure(table if "trials" in table else table.assign(trials=0), dict(keys), ax, None)


def _figure(
    summary: pd.DataFrame,
    keys: dict[str, object],
    ax: "Axes | Sequence[Axes] | None",
    study: Study | None,
) -> "Figure":
    from ridgesim.plots.figures import make  # Only now is matplotlib worth importing.

    given = [] if ax is None else list(np.ravel(np.array(ax, object)))
    keys = {key: value for key, value in keys.items() if value is not None}
    chosen = (
        layout.read(Node(({"rows": "risk"} if len(given) == 1 else {}) | keys), set(summary))
        if given
        else layout.for_table(Node(keys), summary)
    )
    if given and len(given) != len(chosen.rows):
        raise InputError(f"ax must hold one axes for each of the rows {list(chosen.rows)}")
    return make(summary, chosen, study, given)
