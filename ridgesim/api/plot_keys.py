"""The keys that `plot` and `Result.plot` share, and the figure that they ask for."""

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


def study_if_known(read: Callable[[], Study] | None) -> Study | None:
    """The tables can be drawn without it, if a kind of the user's or an input file is not here."""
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
    own = {key: value for key, value in stored.items() if ax is None or key != "rows"}
    return figure_of(summary, own | dict(keys), ax, study_if_known(read_study))


def figure_of(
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
