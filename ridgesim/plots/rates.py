"""The picture of the rates: each curve on log n, with its fitted line, and the local slopes."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.plots import figures
from ridgesim.plots.layout import MOST_ROWS, Layout
from ridgesim.store.folder import RATES
from ridgesim.store.outputs import Outputs
from ridgesim.tables.keys import curve_columns, with_cases_joined

LOCAL_SLOPE = of("risk", "local_slope")


def draw_rates(outputs: Outputs, summary: pd.DataFrame, fitted: pd.DataFrame) -> None:
    """Draw a summary with the slopes that were `fitted` to it."""
    table = with_cases_joined(summary).sort_values("n", kind="stable")
    names = quantities.predicted_in(summary)
    slopes = fitted.set_index([*curve_columns(table), "quantity"]).sort_index()

    for key, curve in table.groupby(curve_columns(table), sort=False):
        for name in names:
            if (*key, name) in slopes.index:
                for column, line in _fits(curve, name, slopes.loc[(*key, name)]).items():
                    table.loc[curve.index, column] = line
        if len(curve) > 1:
            local = np.gradient(_log(curve[of("risk", "theory")]), _log(curve["n"]))
            table.loc[curve.index, LOCAL_SLOPE] = local.round(9)  # A flat curve leaves round-off.

    if table["trials"].any():
        shown = [*(of(name, "rms_error") for name in names[: MOST_ROWS - 2]), "risk"]
    else:
        shown = names[: MOST_ROWS - 1]
    rows = tuple((name,) for name in (*shown, LOCAL_SLOPE))
    layout = Layout("n", rows, xscale="log", statistic="mean")
    figures.draw(outputs, RATES, table.sort_index(), layout, None)


def _fits(curve: pd.DataFrame, name: str, slopes: pd.Series) -> dict[str, pd.Series]:
    """Return the fitted lines of one quantity, by the columns that a panel looks for."""
    if not curve["trials"].any():
        return {of(name, "fit"): _line(curve, of(name, "theory"), slopes["theory_slope"])}
    return {
        of(name, "fit"): _line(curve, of(name, "mean"), slopes["mean_slope"]),
        of(name, "rms_error_fit"): _line(curve, of(name, "rms_error"), slopes["error_slope"]),
    }


def _line(curve: pd.DataFrame, column: str, slope: float) -> pd.Series:
    """Return the power law of that slope which passes through the centre of a column's points."""
    trend = slope * _log(curve["n"])
    return np.exp(trend + (_log(curve[column]) - trend).mean())


def _log(values: pd.Series) -> pd.Series:
    values = values.astype(float)
    return np.log(values.where((values > 0) & (values < np.inf)))
