"""What a user does with tables in Python: hold them and summarise them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from ridgesim.api.plot_keys import PlotKeys, figure_of_sweep
from ridgesim.common.values import counted
from ridgesim.config.case import Study
from ridgesim.errors import InputError
from ridgesim.tables import summarize as summaries
from ridgesim.tables.aligned import SHOWN
from ridgesim.tables.display import Display
from ridgesim.tables.short import short_table
from ridgesim.tables.verdict import verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A finished sweep. Printing it shows its short table and its verdict.

    Attributes
    ----------
    trials
        A DataFrame with a row for each point and trial.
    summary
        A DataFrame with a row for each point: its theory, and the statistics of its trials.
    verdict
        A few sentences on how far the simulation is from the theory, and whether they agree.
    """

    trials: pd.DataFrame
    summary: pd.DataFrame
    _plot: Mapping[str, object] = field(default_factory=dict)
    _study: Callable[[], Study] | None = None

    @property
    def verdict(self) -> str:
        """Say how far the simulated risk is from the theory, and whether the two agree."""
        return verdict(self.summary)

    def table(self, quantity: str = "risk") -> pd.DataFrame:
        """Return a short table: the axes that vary, and `theory`, `simulated`, `se` and `ratio`.

        `simulated` is the mean of the `quantity` over the trials, `se` its standard error, and
        `ratio` is `simulated` over `theory`. The median stands in where λ < 0, and for `s_min`.
        A λ or a time that a rule chose follows the axes, if it varies.
        """
        return short_table(self.summary, quantity)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, **keys: Unpack[PlotKeys]) -> "Figure":
        """Draw the sweep's figure, with its theory as smooth curves. See `ridgesim.plot`.

        The config's own `plot` keys hold unless they are given here.
        """
        return figure_of_sweep(self.summary, self._plot, keys, ax, self._study)

    def __repr__(self) -> str:
        points = counted(len(self.summary), "point")
        rows = counted(len(self.trials), "row")
        heading = f"<Result: {points} in .summary, {rows} in .trials>"
        return f"{heading}\n{Display(self.summary, 'risk', SHOWN).text()}"

    def _repr_html_(self) -> str:
        return Display(self.summary, "risk", SHOWN).html()


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    """Summarise a table of trials, with a row of means and standard errors for each point.

    A draw that is in the table twice counts once, and runs with different seeds are pooled. A
    column of your own keeps runs apart if it holds text or integers. One of floats is kept only if
    it is the same in all of a point's trials.

    Parameters
    ----------
    trials
        What `simulate` returned. It may be filtered, stacked with others, or read from CSV.

    Examples
    --------
    >>> summarize(simulate(PowerLaw(2), TopK(10), n=[50, 100])).trials.tolist()
    [20, 20]
    """
    if not isinstance(trials, pd.DataFrame):
        raise InputError(
            f"summarize takes a trials table, got {type(trials).__name__}: "
            "give what simulate returned, or a result's .trials"
        )
    return summaries.summarize(trials)
