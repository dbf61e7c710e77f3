"""Sorting the summary's rows into columns of panels, and into labelled curves."""

from dataclasses import dataclass

import pandas as pd

from ridgesim.model import Design, Penalty
from ridgesim.model.kind import Kind
from ridgesim.plots.layout import Layout
from ridgesim.plots.words import setting
from ridgesim.tables.keys import distinguishing

MOST_COLUMNS, MOST_CURVES = 8, 60
ALONG_LAMBDA = ("lam", "lam_star", "df1", "df2")


@dataclass(frozen=True)
class Curve:
    """Rows in order of x. `hue` and `mark` are its legend entries, and `best` its optimal λ."""

    rows: pd.DataFrame
    hue: str
    mark: str
    best: pd.DataFrame


@dataclass(frozen=True)
class Column:
    title: str
    curves: list[Curve]


def _parameters(base: type[Kind], summary: pd.DataFrame) -> list[str]:
    names = dict.fromkeys(name for cls in base.kinds().values() for name in cls.model_fields)
    return [name for name in names if name in summary and name != "lam"]


def _settings(summary: pd.DataFrame) -> pd.DataFrame:
    """All that can tell two rows apart, in the order in which a legend should mention it."""
    found = {}
    for name in ("spectrum", "signal", "design"):
        labels = pd.Series(summary[name].unique())
        bare = labels.str.replace(r"(, )?\b\w+=[-+.\de]+(?=[,)])", "", regex=True).str.removesuffix(
            "()"
        )
        found[name] = summary[name].map(dict(zip(labels, bare, strict=True)))
    rule = _parameters(Penalty, summary)
    parameters = summary.loc[:, "spectrum_kind":"n"].columns[1:-1]
    found |= {name: summary[name] for name in parameters if name not in rule}
    found["d"] = summary["d"].where(summary["d_over_n"].isna())
    found |= {name: summary[name] for name in ("lam_rule", "tau", "n", "case")}
    # Designs mostly give the same curve, so they are the last to get a colour.
    last = ["design", *_parameters(Design, summary), "case"]
    return pd.DataFrame(found)[sorted(found, key=last.__contains__)]


def default_x(summary: pd.DataFrame) -> str:
    """The axis with the most values."""
    settings = _settings(summary).select_dtypes("number")
    counts = {"n": 0, "lam": summary["lam_rule"].nunique()} | settings.nunique().to_dict()
    return (
        "n" if counts["n"] >= min(5, max(counts.values())) else max(counts, key=counts.__getitem__)
    )


def arrange(summary: pd.DataFrame, layout: Layout, x: str) -> list[Column]:
    settings, rule = _settings(summary), _parameters(Penalty, summary)
    along_lambda = x == "lam" or (x in ALONG_LAMBDA and default_x(summary) == "lam")
    if along_lambda or x in rule:
        settings = settings.drop(columns="lam_rule").join(summary[[] if along_lambda else rule])
    elif x not in settings:
        settings = settings.drop(columns="n")
    settings = settings.drop(columns=[x, *["d_over_n"] * (x == "d")], errors="ignore")
    few = (name for name in ("case", "spectrum_kind") if 1 < summary[name].nunique() <= 4)
    split = layout.columns or next(few, None)
    groups = list(summary.groupby(split, sort=False, dropna=False)) if split else [("", summary)]
    columns = []
    for value, rows in groups[:MOST_COLUMNS]:
        own = settings.loc[rows.index]
        if split == "case" and str(value).startswith("case ") and own["spectrum"].nunique() == 1:
            title = setting("spectrum", own["spectrum"].iloc[0])
        else:
            title = setting(split, value) if split else ""
        if split != "tau" and rows["tau"].nunique() == 1 < summary["tau"].nunique():
            title += f", {setting('tau', rows['tau'].iloc[0])}"
        curves, total = _curves(rows, own, layout.color, x, along_lambda)
        title += f" (first {len(curves)} of {total} curves)" * (total > len(curves))
        title += f" (1 of {len(groups)} panels)" * (len(groups) > MOST_COLUMNS)
        columns.append(Column(title.strip(), curves))
    return columns


def _curves(
    rows: pd.DataFrame, settings: pd.DataFrame, color: str | None, x: str, along_lambda: bool
) -> tuple[list[Curve], int]:
    if color and color != x:
        color = "lam_rule" if color == "lam" and "lam_rule" in settings else color
        chosen = settings[color] if color in ("d", "n") and color in settings else rows[color]
        settings = pd.concat([chosen, settings.drop(columns=color, errors="ignore")], axis=1)
    names = distinguishing(settings, settings.columns)
    by = [settings[name] for name in names]
    groups = rows.groupby(by, sort=False, dropna=False) if names else [((), rows)]
    count = len(settings.drop_duplicates())
    curves = []
    for (values, group), _ in zip(groups, range(MOST_CURVES), strict=False):
        words = list(filter(None, map(setting, names, values)))
        hues = 1 if color or count > 8 else len(words)  # Few curves each get a colour of their own.
        best = group[(group["lam_rule"] == "optimal") & along_lambda]
        hue, mark = ", ".join(words[:hues]), ", ".join(words[hues:])
        curves.append(Curve(group.sort_values(x, kind="stable"), hue, mark, best))
    return curves, count
