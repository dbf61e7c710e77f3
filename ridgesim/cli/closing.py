"""The table that a run ends with: the risk at every point, or at some points of each curve."""

import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.tables.aligned import SHOWN, aligned, evenly_spaced
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.chosen import chosen_cells, notes_on_chosen
from ridgesim.tables.digits import gap_cells, value_cells
from ridgesim.tables.gaps import with_worst
from ridgesim.tables.short import meaning, notes, values_of

FEWEST_TO_SHOW_A_SHAPE = 3
"""With room for fewer points of each curve, only its most telling one is shown."""


def closing_table(summary: pd.DataFrame) -> str:
    """Show the theory, the simulation with its error, and the gap between them."""
    grid = GridAxes(summary)
    axes = grid.printed()
    chosen, how_chosen = _chosen(summary, axes)
    chosen, how_chosen = with_worst(chosen, how_chosen, summary)
    values = values_of(chosen, "risk")
    cells = value_cells(values)

    below = notes(chosen, "risk") + notes_on_chosen(chosen)
    if "ratio" in cells:
        cells = cells.drop(columns="ratio").assign(gap=gap_cells(values))
        below.append("gap is simulated / theory − 1. A small one is expected at any finite n.")
    if how_chosen:
        below.append(f"These are {len(chosen)} of {len(summary):,} points: {how_chosen}.")
    table = aligned(axes.loc[chosen.index], chosen_cells(grid).join(cells, how="right"))
    return "\n".join([f"{meaning(summary, 'risk')}:", table, *below])


def _chosen(summary: pd.DataFrame, axes: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Pick the points to show, and say how they were picked if they are not all."""
    if len(summary) <= SHOWN:
        return summary, ""
    along = _longest_axis(axes)
    others = [axes[name] for name in axes if name != along]
    if along is None or not others:
        return evenly_spaced(summary), "evenly spaced ones"

    curves = summary.groupby(others, sort=False, dropna=False)
    points_a_curve = SHOWN // curves.ngroups
    if points_a_curve >= FEWEST_TO_SHOW_A_SHAPE:
        chosen = pd.concat([evenly_spaced(points, points_a_curve) for _, points in curves])
        return chosen, "evenly spaced ones on each curve"
    return _one_of_each_curve(summary, curves.ngroup(), along)


def _one_of_each_curve(
    summary: pd.DataFrame, curve: pd.Series, along: str
) -> tuple[pd.DataFrame, str]:
    """Pick the most telling point of each `curve`, and say what makes it so."""
    z_columns = [of(quantity.name, "z") for quantity in quantities.standard()]
    largest_z = summary.reindex(columns=z_columns).abs().max(axis=1)
    has_test = largest_z.notna().any()
    if has_test:
        rank = -largest_z
        how = "where each curve agrees least with the theory"
    elif along == "n":
        rank = -summary["n"]
        how = "each curve at its largest n"
    else:
        rank = summary[of("risk", "theory")]
        how = "where each curve's theory is lowest"

    one_of_each = curve[rank.sort_values(kind="stable").index].drop_duplicates()
    if len(one_of_each) > SHOWN:
        how += f", for {SHOWN} of the {len(one_of_each):,} curves"
    if has_test:
        one_of_each = one_of_each.head(SHOWN)
    return evenly_spaced(summary.loc[one_of_each.sort_values().index]), how


def _longest_axis(axes: pd.DataFrame) -> str | None:
    """Pick the numeric axis that curves run along: that with most values, or n in a tie."""
    numeric = [name for name in axes if name == "lam_rule" or axes[name].dtype.kind in "fi"]
    return max(numeric, key=lambda name: (axes[name].nunique(), name == "n"), default=None)
