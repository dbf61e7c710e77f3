"""Sorting the summary's rows into labelled curves, and those into panels of a few each."""

from dataclasses import dataclass

import pandas as pd

from ridgesim.plots import words
from ridgesim.plots.layout import Layout
from ridgesim.plots.settings import ROLES, across
from ridgesim.tables.keys import distinguishing

MOST_CURVES, MOST_FACETS = 8, 24
MOST_COLUMNS, WRAPPED_COLUMNS = 6, 4
FEW_CASES = 4
"""Up to so many cases, or kinds of spectrum, stand side by side by default."""


@dataclass(frozen=True)
class Curve:
    """Rows in order of x. `hue` and `mark` are its legend entries, and `best` its optimal λ."""

    rows: pd.DataFrame
    hue: str
    mark: str
    best: pd.DataFrame


@dataclass(frozen=True)
class Facet:
    """The curves that share a stack of panels, one for each of the layout's rows."""

    title: str
    curves: list[Curve]


def _groups(table: pd.DataFrame, names: list[str]) -> list[pd.DataFrame]:
    return (
        [rows for _, rows in table.groupby(names, sort=False, dropna=False)] if names else [table]
    )


class Arrangement:
    """`facets` fill a grid with so many `columns`. `omitted` says that some did not fit."""

    def __init__(
        self, summary: pd.DataFrame, layout: Layout, x: str, axis: str, together: bool
    ) -> None:
        """`together` puts every curve in one facet."""
        self.summary, self.x, self.along_lambda = summary, x, axis == "lam"
        keys = across(summary, axis)
        self.color = self._add(keys, layout.color) if layout.color != x else None
        few = (
            name for name in ("case", "spectrum_kind") if 1 < summary[name].nunique() <= FEW_CASES
        )
        first = None if together else self._add(keys, layout.columns or next(few, None))
        self.keys = keys[sorted(keys, key=lambda name: name != self.color)]
        splits = [first] if first else []
        while not together and (another := self._crowding(splits)):
            splits.append(another)
        self.splits = splits
        # The first split runs across the figure, and the others down it.
        parts = [
            rows for block in _groups(self.keys, splits[1:]) for rows in _groups(block, splits[:1])
        ]
        most = len(summary) if together else MOST_CURVES
        facets = [facet for rows in parts[: MOST_FACETS + 1] for facet in self._facets(rows, most)]
        self.facets, self.omitted = facets[:MOST_FACETS], len(facets) > MOST_FACETS
        across_count = len(_groups(self.keys, splits[:1]))
        aligned = across_count <= MOST_COLUMNS and len(facets) == len(parts)
        self.columns = across_count if aligned else min(WRAPPED_COLUMNS, len(self.facets))

    def _add(self, keys: pd.DataFrame, name: str | None) -> str | None:
        """Make sure that `keys` has the column that a user named, and return its name there."""
        if name == "lam" and "lam_rule" in keys:
            return "lam_rule"
        if name in ROLES and name in keys and self._varies_along_curves(keys, name):
            return name
        if name and (name not in keys or name in ROLES):
            # A whole label, where only its kind is a setting.
            name, column = (f"{name}_label" if name in keys else name), self.summary[name]
            keys[name] = column
        return name

    def _varies_along_curves(self, keys: pd.DataFrame, label: str) -> bool:
        return len(keys.assign(whole=self.summary[label]).drop_duplicates()) > len(
            keys.drop_duplicates()
        )

    def _crowding(self, splits: list[str]) -> str | None:
        """The setting to split by next, if a panel has too many curves of more than one kind."""
        fullest = max(_groups(self.keys.drop_duplicates(), splits), key=len)
        varying = distinguishing(fullest, fullest.columns)
        return varying[-1] if len(fullest) > MOST_CURVES and len(varying) > 1 else None

    def _words(self, names: list[str], keys: pd.DataFrame) -> list[words.Words]:
        own, point = keys.iloc[0], self.summary.loc[keys.index[0]]
        return [words.setting(name, own[name], point) for name in names]

    def _title(self, keys: pd.DataFrame) -> str:
        """The splits' values, and τ where it is one here and another elsewhere."""
        names = list(self.splits)
        unnamed = "case" in names and keys["case"].iloc[0].startswith("case ")
        if unnamed and keys["spectrum"].nunique() == 1 < self.keys["spectrum"].nunique():
            names[names.index("case")] = "spectrum"
        if "tau" in keys and keys["tau"].nunique() == 1 < self.keys["tau"].nunique():
            names.append("tau")
        return words.joined(self._words(list(dict.fromkeys(names)), keys))

    def _facets(self, keys: pd.DataFrame, most: int) -> list[Facet]:
        names, curves = distinguishing(keys, keys.columns), []
        groups = _groups(keys, names)[: most * MOST_FACETS + 1]
        for own in groups:
            rows, said = self.summary.loc[own.index], self._words(names, own)
            # Unless the user chose what colours show, each of a few curves has its own.
            hues = 1 if self.color or len(groups) > MOST_CURVES else len(said)
            best = rows[rows["lam_rule"].str.startswith("optimal") & self.along_lambda]
            hue, mark = words.joined(said[:hues]), words.joined(said[hues:])
            curves.append(Curve(rows.sort_values(self.x, kind="stable"), hue, mark, best))
        title = self._title(keys)
        return [Facet(title, curves[k : k + most]) for k in range(0, len(curves), most)]
