"""What a run on real labels ends with: the error at each n, its λ, and what more rows give."""

import numpy as np
import pandas as pd

from ridgesim.common.columns import FORECAST_ERROR, of
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.rows import HeldOut
from ridgesim.quantities.error_rate import ErrorRate
from ridgesim.rules.tuned import Tuned
from ridgesim.tables.aligned import aligned, evenly_spaced
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.digits import MISSING, brief, gap_cells, significant, value_cells
from ridgesim.tables.short import notes, values_of

MOST_ROWS = 40
"""With more points than this, only the best at each n are shown."""
TUNED_AXES = {"λ": ("lam", RULE, "nu", "edge", "scale", "decay"), "kernel": ("kernel", "bandwidth")}
"""What a user would choose by the error, in the order in which only the best is kept."""


def errors_on_labels(summary: pd.DataFrame) -> str:
    """Show the error that was measured or predicted, and then any forecast."""
    axes = GridAxes(summary).shown().drop(columns="lam", errors="ignore")
    axes = axes.loc[:, axes.nunique(dropna=False) > 1]
    if "n" not in axes:
        axes["n"] = summary["n"]
    is_forecast = summary[FORECAST_ERROR].notna()

    paragraphs = []
    for points, describe in ((summary[~is_forecast], _measured), (summary[is_forecast], _forecast)):
        if not points.empty:
            chosen, how_chosen = _chosen(points, axes)
            title, cells, below = describe(chosen)
            table = aligned(axes.loc[chosen.index], cells)
            paragraphs.append("\n".join([title, table, *below, *how_chosen]))
    return "\n\n".join(paragraphs)


def _measured(points: pd.DataFrame) -> tuple[str, pd.DataFrame, list[str]]:
    """Return the title, the cells and the notes of the points that are no forecast."""
    values = values_of(points, "risk")
    shown = value_cells(values).rename(columns={"simulated": "error"})
    cells = pd.concat([shown.filter(["error", "se"]), _penalties(points)], axis=1)
    cells = cells.join(shown.filter(["theory"]))
    below = [note.replace("simulated", "error") for note in notes(points, "risk")]
    below += _on_penalties(points)

    if "ratio" in shown:
        cells["gap"] = gap_cells(values)
        below.append("gap is error / theory − 1.")
    rates = values_of(points, ErrorRate.name)
    if rates["simulated"].notna().any():
        cells["wrong %"] = list(map(_percentage, rates["simulated"], rates["se"]))
        below.append("wrong % is the error_rate, with its standard error.")
    return _title(points), cells, below


def _forecast(points: pd.DataFrame) -> tuple[str, pd.DataFrame, list[str]]:
    """Return the same for the points past the user's rows."""
    cells = pd.DataFrame(
        {
            "forecast": points[of("risk", "theory")].map(significant),
            "se": points[FORECAST_ERROR].map(lambda error: significant(error, 2)),
        }
    )
    note = "se is its standard error, which comes from having only the rows that you have."
    return "Forecast of the test error with more rows:", cells.join(_penalties(points)), [note]


def _title(points: pd.DataFrame) -> str:
    is_held_out = points["design"] == HeldOut.kind
    if is_held_out.all():
        return "Test error (the mean squared error on the held-out rows):"
    if is_held_out.any():
        return "Mean squared error (a test error only for held_out):"
    return "Mean squared error under the design's law, not on held-out rows:"


def _penalties(points: pd.DataFrame) -> pd.DataFrame:
    """Write λ, and the `alpha` that gives the same fit in scikit-learn. Only ridge has one."""
    rows_of_fit = points.get("subsample", points["n"]).fillna(points["n"])
    alpha = (rows_of_fit * points["lam"]).where(points["estimator"] == Ridge.kind)
    penalties = pd.DataFrame({"λ": points["lam"], "alpha": alpha})
    return penalties.dropna(axis=1, how="all").map(brief)


def _on_penalties(points: pd.DataFrame) -> list[str]:
    found = []
    if "alpha" in _penalties(points):
        found.append("alpha = nλ gives the same fit in scikit-learn's Ridge or KernelRidge.")
        if "subsample" in points:
            found.append("For a member of an ensemble, n is its subsample.")
    if (points[RULE].isin(Tuned.kinds()) & (points["trials"] > 0)).any():
        found.append("Where each trial chooses its own λ, the median is shown.")
    return found


def _percentage(share: float, error: float) -> str:
    if np.isnan(share):
        return MISSING
    return f"{100 * share:.2f}" if np.isnan(error) else f"{100 * share:.2f} ± {100 * error:.2f}"


def _chosen(points: pd.DataFrame, axes: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Pick the points to show, and say how they were picked if they are not all."""
    values = values_of(points, "risk")
    by_error = values["simulated"].fillna(values["theory"]).sort_values(kind="stable").index
    others = axes.loc[by_error]
    chosen = points
    tuned = []
    for word, names in TUNED_AXES.items():
        if len(chosen) > MOST_ROWS:
            others = others.drop(columns=list(names), errors="ignore").drop_duplicates()
            if len(others) < len(chosen):
                tuned.append(word)
            chosen = points.loc[others.index.sort_values()]

    how = [f"those with the best {' and '.join(tuned)}"] if tuned else []
    if len(chosen) > MOST_ROWS:
        chosen = evenly_spaced(chosen, MOST_ROWS)
        how.append("evenly spaced")
    if not how:
        return chosen, []
    return chosen, [f"These are {len(chosen)} of {len(points):,} points: {', '.join(how)}."]
