"""The columns that say which curve a row belongs to, and the fewest that tell rows apart."""

import re
from collections.abc import Iterable

import pandas as pd

from ridgesim import quantities
from ridgesim.common import columns
from ridgesim.common.columns import CURVE, MORE_LABELS, NONE, PARAMETERS, RULES
from ridgesim.common.values import show

PANDAS_INDEX = re.compile(r"index|level_\d+|Unnamed: \d+")
"""What pandas calls an index that has become a column."""
USUAL_LABELS = {"estimator": "ridge", "noise": "averaged"}
"""What a label was in a table that does not have it."""


def curve_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that stay the same along a curve in n. A table has only some of them."""
    return _our_labels(table) + added_labels(table)


def _our_labels(table: pd.DataFrame) -> list[str]:
    of_counts = [RULES[name] for name in columns.COUNTS]
    labels = [name for name in (*CURVE, *MORE_LABELS, *of_counts) if name in table]
    if "tau" in labels and RULES["tau"] in table:
        labels[labels.index("tau")] = RULES["tau"]
    return labels


def _point_columns(table: pd.DataFrame) -> list[str]:
    """List those of our own columns that say which point a row is at."""
    return [*_our_labels(table), *table.columns.intersection(["n"])]


def parameter_values(table: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each of the user's parameters, null in the rows that do not have it.

    They are read from the label, whose digits no spreadsheet or reader of CSV changes.
    """
    if PARAMETERS not in table:
        return pd.DataFrame(index=table.index)
    codes, labels = pd.factorize(table[PARAMETERS].fillna(NONE))
    records = []
    for label in labels:
        pairs = [] if label == NONE else [entry.split("=") for entry in label.split(", ")]
        records.append({name: float(value) for name, value in pairs})
    return pd.DataFrame(records, range(len(records))).iloc[codes].set_axis(table.index)


def added_labels(table: pd.DataFrame) -> list[str]:
    """List the user's own columns that keep runs apart, which is all that do not hold floats."""
    ours = {*columns.FIXED, *columns.SIMULATED, *columns.OF_RATES, *quantities.column_names()}
    ours.update(parameter_values(table))
    return [
        name
        for name in table
        if name not in ours
        and (not pd.api.types.is_float_dtype(table[name]) or _was_integer_label(table, name))
        and table[name].notna().any()
        and not _numbers_rows(table, name)
    ]


def _was_integer_label(table: pd.DataFrame, name: str) -> bool:
    """Recognise integer labels, which stacking turns into floats where it leaves gaps.

    A kind's parameter may look the same, but it never differs between the rows of one point.
    """
    column = table[name]
    if not (column.hasnans and (column.dropna() % 1 == 0).all()):
        return False
    point = _point_columns(table)
    if not point:
        return False
    values_at_point = table.groupby(point, dropna=False)[name].nunique(dropna=False)
    return bool(values_at_point.max() > 1)


def _numbers_rows(table: pd.DataFrame, name: str) -> bool:
    """Tell an index of row numbers, which differ between a point's trials, from one of runs."""
    if not PANDAS_INDEX.fullmatch(str(name)):
        return False
    point = _point_columns(table)
    if "trial" not in table:
        return table[name].is_unique
    trials = table.groupby([name, *point], dropna=False)["trial"].nunique()
    return bool(trials.max() == 1)


def distinguishing(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Pick those of `names` that tell apart some rows which the names before them do not."""
    chosen: list[str] = []
    groups = 1
    for name in names:
        finer_groups = len(table[[*chosen, name]].drop_duplicates())
        if finer_groups > groups:
            chosen.append(name)
            groups = finer_groups
    return chosen


def curve_keys(table: pd.DataFrame) -> list[str]:
    """Pick the fewest columns that tell the table's curves apart. The case is used last."""
    case_last = sorted(curve_columns(table), key=lambda name: name == "case")
    return distinguishing(table, case_last)


def with_cases_joined(points: pd.DataFrame) -> pd.DataFrame:
    """Make one curve of cases that differ only in their n or their trials, under the first's name.

    Of two points at the same n, that with more trials stays. Cases with the same n and trials
    throughout must differ in something else, such as the seed, so they stay apart.
    """
    if points["case"].nunique() == 1:
        return points

    model = [name for name in curve_columns(points) if name != "case"]
    points = points.copy()
    for _, rows in points.groupby(model, sort=False):
        cases = [case for _, case in rows.groupby("case")]
        grids = {frozenset(zip(case["n"], case["trials"], strict=True)) for case in cases}
        if len(grids) == len(cases):
            points.loc[rows.index, "case"] = rows["case"].iloc[0]

    most_trials_first = points.sort_values("trials", ascending=False, kind="stable")
    best = most_trials_first.drop_duplicates(["case", *model, "n"])
    return points.loc[points.index.isin(best.index)]


def with_labels_filled(table: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps that stacking leaves where one table had a label and another did not."""
    filled = {}
    for name in curve_columns(table):
        if not table[name].hasnans:
            continue
        if name == RULES["tau"]:
            filled[name] = table[name].fillna(table["tau"].map(show))
        else:
            filled[name] = table[name].astype(object).fillna(USUAL_LABELS.get(name, NONE))
    return table.assign(**filled)
