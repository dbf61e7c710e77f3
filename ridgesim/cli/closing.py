"""The table that a run ends with: one point of each curve."""

import math

import pandas as pd

from ridgesim import quantities
from ridgesim.cli.text import SHOWN, aligned
from ridgesim.common.columns import of
from ridgesim.tables.keys import curve_columns, curve_keys
from ridgesim.tables.statistics import typical_ratio

PATH_RULES = 3
"""With more rules for λ than this, and too many curves to show, a curve runs along λ too."""
MOST_DECIMALS = 12


def theory(table: pd.DataFrame) -> str:
    """Show each curve's theory at its largest n."""
    columns = {name: of(name, "theory") for name in quantities.predicted_in(table)}
    return _at_the_largest_n(table, "Theory", columns)


def ratios(table: pd.DataFrame) -> str:
    """Show each curve where its |z| is largest, or else where a ratio is furthest from 1."""
    predicted = quantities.predicted_in(table)
    table = table.assign(**{of(name, "ratio"): typical_ratio(table, name) for name in predicted})
    distances = _distances(table)
    ranked = table.loc[distances.sort_values(["z", "ratio"], ascending=False).index]
    worst_of_each = ranked.drop_duplicates(_curves(table))
    chosen = _in_order(table, worst_of_each.head(SHOWN))

    shown = _labels(table, chosen)
    for name in predicted:
        cells = chosen.reindex(columns=[of(name, what) for what in ("ratio", "ratio_se", "z")])
        shown = shown.assign(**{name: [_ratio(*row) for row in cells.to_numpy()]})

    has_z = distances["z"].notna().any()
    heading = "Simulated mean over theory ± standard error"
    if has_z:
        heading += " (z)"
    lines = [f"{heading}, where each curve agrees least:", aligned(shown)]
    if len(worst_of_each) > SHOWN:
        lines.append(f"(the furthest {SHOWN} of {len(worst_of_each):,} curves)")
    if (chosen["lam"] < 0).any():
        lines.append("(medians where λ < 0, as there is no mean)")

    if not has_z:
        # With no finite-n test, the reader will want the curves side by side at one n.
        risks = {"simulated": of("risk", "median"), "theory": of("risk", "theory")}
        lines = [_at_the_largest_n(table, "Median risk", risks), "", *lines]
    return "\n".join(lines)


def _distances(table: pd.DataFrame) -> pd.DataFrame:
    """Return each point's largest |z| and |ratio − 1|, over the variance, the bias and the risk."""
    names = [quantity.name for quantity in quantities.standard()]
    z = table[[of(name, "z") for name in names]]
    gaps = table[[of(name, "ratio") for name in names]] - 1
    return pd.DataFrame({"z": z.abs().max(axis=1), "ratio": gaps.abs().max(axis=1)})


def _curves(table: pd.DataFrame) -> list[str]:
    """List the columns that stay the same along a curve."""
    columns = curve_columns(table)
    too_many = len(table.drop_duplicates(columns)) > SHOWN
    if too_many and table["lam_rule"].nunique() > PATH_RULES:
        columns.remove("lam_rule")
    return columns


def _labels(table: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that tell the `chosen` rows of `table` apart."""
    keys = curve_keys(chosen)
    if "lam_rule" not in _curves(table):
        keys = [*(key for key in keys if key != "lam_rule"), "lam"]
    return chosen[[*keys, "n"]]


def _in_order(table: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """Sort the `chosen` rows into the order in which the table first has their curves."""
    position = table.groupby(_curves(table), sort=False).ngroup()
    return chosen.loc[position[chosen.index].sort_values().index]


def _at_the_largest_n(table: pd.DataFrame, heading: str, columns: dict[str, str]) -> str:
    """Write a line for each curve, with the `columns` under their new names."""
    curves = _curves(table)
    ranked = table.sort_values(["n", of("risk", "theory")], ascending=[False, True], kind="stable")
    chosen = _in_order(table, ranked.drop_duplicates(curves))
    values = {name: chosen[column] for name, column in columns.items()}
    where = "at the largest n" if "lam_rule" in curves else "at the largest n and the best λ"
    return f"{heading}, {where}:\n{aligned(_labels(table, chosen).assign(**values), SHOWN)}"


def _ratio(ratio: float, error: float, z: float) -> str:
    """Write a ratio to its error's first digit, or to the second if the first is a 1."""
    if math.isnan(ratio):
        return "-"
    if not error > 0:
        return f"{ratio:#.3g}"
    decimals = min(max(0, -math.floor(math.log10(error / 2))), MOST_DECIMALS)
    text = f"{ratio:.{decimals}f} ± {error:.{decimals}f}"
    return text if math.isnan(z) else f"{text} ({z:+.1f})"
