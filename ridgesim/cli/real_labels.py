"""What a run on real labels ends with: the error at each n, its λ, and what more rows give."""

import pandas as pd

from ridgesim.common.columns import FORECAST_ERROR, of
from ridgesim.model.rows import HeldOut
from ridgesim.rules.predicted import Optimal
from ridgesim.tables.aligned import aligned, evenly_spaced
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.chosen import chosen_cells, notes_on_chosen
from ridgesim.tables.digits import gap_cells, significant, value_cells
from ridgesim.tables.gaps import with_worst
from ridgesim.tables.on_labels import error_rate_cells, penalty_cells
from ridgesim.tables.short import notes, on_outputs, values_of

MOST_ROWS = 40
"""With more points than this, only the best at each n are shown."""
TUNED_AXES = {"λ": ("lam", RULE, "nu", "edge", "scale", "decay"), "kernel": ("kernel", "bandwidth")}
"""What a user would choose by the error, in the order in which only the best is kept."""


def errors_on_labels(summary: pd.DataFrame) -> str:
    """Show the error that was measured or predicted, and then any forecast."""
    grid = GridAxes(summary)
    axes = grid.printed().drop(columns="lam", errors="ignore")
    axes = axes.loc[:, axes.nunique(dropna=False) > 1]
    if "n" not in axes:
        axes["n"] = summary["n"]
    times = chosen_cells(grid).drop(columns="lam", errors="ignore")  # λ stands beside alpha.
    is_forecast = summary[FORECAST_ERROR].notna()

    paragraphs = []
    for points, describe in ((summary[~is_forecast], _measured), (summary[is_forecast], _forecast)):
        if not points.empty:
            chosen, how_chosen = _chosen(points, axes)
            title, cells, below = describe(chosen)
            table = aligned(axes.loc[chosen.index], times.join(cells, how="right"))
            paragraphs.append(
                "\n".join([f"{title}{on_outputs(chosen)}:", table, *below, *how_chosen])
            )
    return "\n\n".join(paragraphs)


def _measured(points: pd.DataFrame) -> tuple[str, pd.DataFrame, list[str]]:
    """Return the title, the cells and the notes of the points that are no forecast."""
    values = values_of(points, "risk")
    shown = value_cells(values).rename(columns={"simulated": "error"})
    penalties, on_penalties = penalty_cells(points)
    cells = pd.concat([shown.filter(["error", "se"]), penalties], axis=1)
    cells = cells.join(shown.filter(["theory"]))
    below = [note.replace("simulated", "error") for note in notes(points, "risk")]
    below += on_penalties + notes_on_chosen(points)

    if "ratio" in shown:
        cells["gap"] = gap_cells(values)
        below.append("gap is error / theory − 1.")
    rates, on_rates = error_rate_cells(points)
    return _title(points), cells.join(rates), below + on_rates


def _forecast(points: pd.DataFrame) -> tuple[str, pd.DataFrame, list[str]]:
    """Return the same for the points past the user's rows."""
    cells = pd.DataFrame(
        {
            "forecast": points[of("risk", "theory")].map(significant),
            "se": points[FORECAST_ERROR].map(lambda error: significant(error, 2)),
        }
    )
    below = ["se is its standard error, which comes from having only the rows that you have."]
    if RULE in points and points[RULE].isin(Optimal.kinds()).any():
        below.append("Where the error hardly depends on λ, the best λ may jump as forecasts start.")
    penalties, _ = penalty_cells(points)
    return "Forecast of the test error with more rows", cells.join(penalties), below


def _title(points: pd.DataFrame) -> str:
    is_held_out = points["design"] == HeldOut.kind
    if is_held_out.all():
        return "Test error (the mean squared error on the held-out rows)"
    if is_held_out.any():
        return "Mean squared error (a test error only for held_out)"
    return "Mean squared error under the design's law, not on held-out rows"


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
    chosen, how_chosen = with_worst(chosen, ", ".join(how), points)
    return chosen, [f"These are {len(chosen)} of {len(points):,} points: {how_chosen}."]
