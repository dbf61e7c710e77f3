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


def draw_rates(outputs: Outputs, summary: pd.DataFrame, fitted: pd.DataFrame) -> None:
    table, names = (
        with_cases_joined(summary).sort_values("n", kind="stable"),
        quantities.predicted_in(summary),
    )
    errors = [of(name, "rms_error") for name in names[: MOST_ROWS - 2]] * bool(
        table["trials"].any()
    )
    slopes = fitted.set_index([*curve_columns(table), "quantity"]).sort_index()
    for key, curve in table.groupby(curve_columns(table), sort=False):
        logs, simulated = np.log(curve["n"].astype(float)), curve["trials"].any()
        for name in (name for name in names if (*key, name) in slopes.index):
            own = slopes.loc[(*key, name)]
            value, slope = ("mean", "mean_slope") if simulated else ("theory", "theory_slope")
            table.loc[curve.index, of(name, "fit")] = _line(
                logs, curve[of(name, value)], own[slope]
            )
            if simulated:
                line = _line(logs, curve[of(name, "rms_error")], own["error_slope"])
                table.loc[curve.index, of(name, "rms_error_fit")] = line
        if len(curve) > 1:
            local = np.gradient(_log(curve[of("risk", "theory")]), logs)
            table.loc[curve.index, of("risk", "local_slope")] = local
    rows = (*errors, *(["risk"] if errors else names[: MOST_ROWS - 1]), of("risk", "local_slope"))
    figures.draw(
        outputs, RATES, table.sort_index(), Layout("n", rows, xscale="log", statistic="mean"), None
    )


def _log(values: pd.Series) -> pd.Series:
    return np.log(values.where((values > 0) & (values < np.inf)))


def _line(logs: pd.Series, values: pd.Series, slope: float) -> pd.Series:
    """The line of that slope through the points' centre."""
    return np.exp(slope * logs + (_log(values) - slope * logs).mean())
