"""The keys that `plot` and `Result.plot` share, and the figure that they ask for."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np
import pandas as pd

from ridgesim.config.case import Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.plots import layout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class PlotKeys(TypedDict, total=False):
    """The keys of a config's `plot`."""

    x: str
    rows: str | Sequence[str | Sequence[str]]
    columns: str
    color: str
    xscale: Literal["linear", "log"]
    yscale: Literal["linear", "log"]
    xlim: Sequence[float | None]
    ylim: Sequence[float | None] | Sequence[Sequence[float | None] | None]
    spread: bool
    statistic: Literal["median", "mean"]
    extend: float
    size: tuple[float, float]
    title: str
    xlabel: str
    ylabel: str | Sequence[str]


def study_if_known(read: Callable[[], Study] | None) -> Study | None:
    """Read the study, or return None if a kind of the user's or an input file is not here."""
    with suppress(InputError):
        return read() if read else None
    return None


def figure_of_sweep(
    summary: pd.DataFrame,
    stored: Mapping[str, object],
    keys: Mapping[str, object],
    ax: "Axes | Sequence[Axes] | None",
    read_study: Callable[[], Study] | None,
) -> "Figure":
    """Draw a sweep's figure. The `stored` keys of its config hold unless `keys` replaces them."""
    outdated = set()
    if ax is not None or "rows" in keys:
        outdated |= {"rows", "ylim"}
    if "x" in keys:
        outdated.add("xlim")
    kept = {key: value for key, value in stored.items() if key not in outdated}
    return figure_of(summary, kept | dict(keys), ax, study_if_known(read_study))


def figure_of(
    summary: pd.DataFrame,
    keys: dict[str, object],
    ax: "Axes | Sequence[Axes] | None",
    study: Study | None,
) -> "Figure":
    """Draw a summary on the user's axes, or else on a new figure that pyplot can show."""
    from ridgesim.plots.figures import Chart, idle_keys  # Only now is matplotlib worth importing.

    panels = [] if ax is None else list(np.ravel(np.array(ax, object)))
    keys = {key: value for key, value in keys.items() if value is not None}
    if len(panels) == 1:
        keys.setdefault("rows", "risk")
    chosen = layout.read(Node(keys), set(summary))
    for message in idle_keys(summary, chosen):
        warnings.warn(message, stacklevel=3)

    chart = Chart(summary, chosen, study, together=bool(panels))
    return chart.on_axes(panels) if panels else chart.on_new_figure(in_pyplot=True)
