"""What `rates` prints."""

import pandas as pd

from ridgesim.sweeps.rates import Rates
from ridgesim.tables.aligned import SHOWN, aligned
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.digits import MISSING
from ridgesim.tables.keys import curve_columns, with_labels_filled

MOST_ROWS = 15 * SHOWN
LAST_DECIMAL = 0.01
"""A printed slope is rounded to this, so no smaller margin is shown."""
FITTED = {"gap": "error_slope", "simulated": "mean_slope"}
"""The slopes that have intervals, by their headings."""
NOTES = {
    "gap": "gap is the root mean square of simulated / theory − 1, over the trials.",
    "simulated": "simulated is the trials' mean. Each ± gives a 95% interval.",
    "first": "first and last are the theory's slopes between the first two n and the last two.",
}


def slopes_table(rates: Rates) -> str:
    """Write a row for each curve and quantity, and say what each column is the slope of."""
    fitted = rates.overall.head(MOST_ROWS)
    curve = curve_columns(fitted)
    cells = pd.DataFrame(index=fitted.index)
    for heading, name in FITTED.items():
        if fitted[name].notna().any():
            margins = fitted[f"{name}_high"] - fitted[name]
            cells[heading] = list(map(_slope, fitted[name], margins))

    steps = rates.local.groupby([*curve, "quantity"], sort=False)["theory_slope"]
    cells["theory"] = fitted["theory_slope"].map(_slope)
    cells["first"] = list(map(_slope, steps.first().head(MOST_ROWS)))
    cells["last"] = list(map(_slope, steps.last().head(MOST_ROWS)))

    # A point of the summary stands for each curve, as only the summary knows the grid's axes.
    a_point_of_each = with_labels_filled(rates.summary).drop_duplicates(curve)
    points = fitted[curve].merge(a_point_of_each, how="left").drop(columns="n")
    axes = GridAxes(points.drop(columns="seed", errors="ignore")).shown()

    lines = ["Slopes on log n. A slope of −1 means that a value falls as 1/n."]
    lines.append(aligned(axes.assign(quantity=fitted["quantity"]), cells))
    lines += [note for heading, note in NOTES.items() if heading in cells]
    if len(fitted) < len(rates.overall):
        lines.append(f"These are the first {len(fitted)} of {len(rates.overall):,} rows.")
    return "\n".join(lines)


def _slope(slope: float, margin: float = float("nan")) -> str:
    if pd.isna(slope):
        return MISSING
    if pd.isna(margin):
        return f"{slope:+.2f}"
    return f"{slope:+.2f} ± {max(margin, LAST_DECIMAL):.2f}"
