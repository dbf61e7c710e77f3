"""The table that a run ends with: one point of each curve."""

import math

import pandas as pd

from ridgesim import quantities
from ridgesim.cli.text import SHOWN, aligned
from ridgesim.columns import of
from ridgesim.tables.keys import curve_columns, curve_keys
from ridgesim.tables.statistics import typical_ratio

PATH_RULES = 3
"""With more rules for λ than this, and too many curves to show, a curve runs along λ too."""
MOST_DECIMALS = 12


def _curves(table: pd.DataFrame) -> list[str]:
    """The columns that stay the same along a curve."""
    many = len(table.drop_duplicates(curve_columns(table))) > SHOWN
    along_lambda = many and table["lam_rule"].nunique() > PATH_RULES
    return [key for key in curve_columns(table) if key != "lam_rule" or not along_lambda]


def _labels(table: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    keys = curve_keys(chosen)
    if "lam_rule" not in _curves(table):
        keys = [*(key for key in keys if key != "lam_rule"), "lam"]
    return chosen[[*keys, "n"]]


def _in_order(table: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """The `chosen` rows, in the order in which the table first has their curves."""
    position = table.groupby(_curves(table), sort=False).ngroup()
    return chosen.loc[position[chosen.index].sort_values().index]


def _at_the_largest_n(table: pd.DataFrame, heading: str, columns: dict[str, str]) -> str:
    """A line for each curve, with the `columns` under their new names."""
    curves = _curves(table)
    ranked = table.sort_values(["n", of("risk", "theory")], ascending=[False, True], kind="stable")
    chosen = _in_order(table, ranked.drop_duplicates(curves))
    values = {name: chosen[column] for name, column in columns.items()}
    where = "at the largest n" + " and the best λ" * ("lam_rule" not in curves)
    return f"{heading}, {where}:\n{aligned(_labels(table, chosen).assign(**values), SHOWN)}"


def theory(table: pd.DataFrame) -> str:
    columns = {name: of(name, "theory") for name in quantities.predicted_in(table)}
    return _at_the_largest_n(table, "Theory", columns)


def ratios(table: pd.DataFrame) -> str:
    """Each curve where its |z| is largest. Without any z, where a ratio is furthest from 1."""
    names = [quantity.name for quantity in quantities.standard()]
    table = table.assign(
        **{of(q, "ratio"): typical_ratio(table, q) for q in quantities.predicted_in(table)}
    )
    distance = pd.DataFrame(
        {
            "z": table[[of(name, "z") for name in names]].abs().max(axis=1),
            "ratio": (table[[of(name, "ratio") for name in names]] - 1).abs().max(axis=1),
        }
    )
    ranked = table.loc[distance.sort_values(["z", "ratio"], ascending=False).index]
    worst = ranked.drop_duplicates(_curves(table))
    chosen = _in_order(table, worst.head(SHOWN))
    shown = _labels(table, chosen)
    for name in quantities.predicted_in(table):
        cells = chosen.reindex(columns=[of(name, what) for what in ("ratio", "ratio_se", "z")])
        shown = shown.assign(**{name: [_ratio(*row) for row in cells.to_numpy()]})
    more = f"\n(the furthest {SHOWN} of {len(worst):,} curves)" * (len(worst) > SHOWN)
    more += "\n(medians where λ < 0, as there is no mean)" * bool((chosen["lam"] < 0).any())
    has_z = bool(distance["z"].notna().any())
    heading = f"Simulated mean over theory ± standard error{' (z)' * has_z}"
    found = f"{heading}, where each curve agrees least:\n{aligned(shown)}{more}"
    if has_z:
        return found
    # There will be no verdict, so set the curves side by side at one n.
    risks = {"simulated": of("risk", "median"), "theory": of("risk", "theory")}
    return f"{_at_the_largest_n(table, 'Median risk', risks)}\n\n{found}"


def _ratio(ratio: float, error: float, z: float) -> str:
    """To the error's first digit, or its second if the first is a 1."""
    if math.isnan(ratio):
        return "-"
    if not error > 0:
        return f"{ratio:#.3g}"
    decimals = min(max(0, -math.floor(math.log10(error / 2))), MOST_DECIMALS)
    return f"{ratio:.{decimals}f} ± {error:.{decimals}f}" + (
        "" if math.isnan(z) else f" ({z:+.1f})"
    )
