"""Naming rows briefly."""

from collections.abc import Iterable

import pandas as pd

from ridgesim.columns import CURVE, MORE_LABELS, NONE, RULES
from ridgesim.values import show


def distinguishing(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of `names` that tell apart some rows which the names before them do not."""
    chosen: list[str] = []
    count = 1
    for name in names:
        if (finer := len(table[[*chosen, name]].drop_duplicates())) > count:
            chosen, count = [*chosen, name], finer
    return chosen


def curve_keys(table: pd.DataFrame) -> list[str]:
    """The keys that tell the table's curves apart. The case is used last."""
    return distinguishing(table, sorted(curve_columns(table), key="case".__eq__))


def with_cases_joined(points: pd.DataFrame) -> pd.DataFrame:
    """Cases that differ only in their n or their trials, as one curve under the first one's name.

    Of two at the same n, that with more trials stays. Cases with the same n and trials throughout
    must differ in something else, such as the seed, so they stay apart.
    """
    if points["case"].nunique() == 1:
        return points
    model = [name for name in curve_columns(points) if name != "case"]
    points = points.copy()
    for _, rows in points.groupby(model, sort=False):
        grids = [
            frozenset(zip(own["n"], own["trials"], strict=True)) for _, own in rows.groupby("case")
        ]
        if len(set(grids)) == len(grids) > 1:
            points.loc[rows.index, "case"] = rows["case"].iloc[0]
    most_first = points.sort_values("trials", ascending=False, kind="stable")
    return points.loc[points.index.isin(most_first.drop_duplicates(["case", *model, "n"]).index)]


def curve_columns(table: pd.DataFrame) -> list[str]:
    """What stays the same along a curve in n. A table has only the labels that it needs."""
    names = [*CURVE, *MORE_LABELS, RULES["random_features"]]
    return [RULES[name] if RULES.get(name) in table else name for name in names if name in table]


def with_labels_filled(table: pd.DataFrame) -> pd.DataFrame:
    """Stacking leaves gaps where one table had a label and another did not need it."""
    defaults = dict.fromkeys(curve_columns(table), NONE) | {
        "estimator": "ridge",
        "noise": "averaged",
    }
    gapped = [name for name in curve_columns(table) if table[name].hasnans]
    return table.assign(
        **{
            name: table[name].fillna(
                table["tau"].map(show) if name == RULES["tau"] else defaults[name]
            )
            for name in gapped
        }
    )


def without_repeats(trials: pd.DataFrame) -> pd.DataFrame:
    """Stacked runs with one seed share their first trials, which must count only once."""
    trials = with_labels_filled(trials)
    suspects = trials.duplicated(["trial", "risk"], keep=False).to_numpy()
    repeated = suspects.copy()
    repeated[suspects] = trials[suspects].duplicated([*curve_columns(trials), "n", "trial", "risk"])
    return trials[~repeated] if repeated.any() else trials
