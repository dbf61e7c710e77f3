"""Sorting a summary's rows into curves, and the curves into colours, marks and facets.

A facet is a stack of panels, one for each row of the figure. A factor is a list of settings that
vary as one, such as the rule for λ and its value. One factor gets the colours. The others get the
marks, which are markers and dashes, until a panel is crowded. Then a factor makes more facets.
"""

from dataclasses import dataclass

import pandas as pd

from ridgesim.common.columns import RULES
from ridgesim.plots import words
from ridgesim.plots.layout import Layout
from ridgesim.plots.words import Words
from ridgesim.plots.x_axis import constant_along, group_numbers
from ridgesim.tables.axes import ROLES, RULE, UNNAMED_CASE, GridAxes
from ridgesim.tables.keys import distinguishing

MOST_COLOURS = 8
MOST_MARKS = 4
MOST_CURVES = 12
"""A panel is crowded beyond so many marks or curves."""
FEW = 4
"""Up to so many models stand side by side, and so many curves of them share a panel."""
COMPARED = ("estimator", "design", "noise")
"""What is varied in order to be compared, and so is the last to be split among facets."""

Factor = list[str]


@dataclass(frozen=True)
class Curve:
    """Rows in order of x. `hue` and `mark` say what its colour and its mark stand for."""

    rows: pd.DataFrame
    hue: Words
    mark: Words


@dataclass(frozen=True)
class Facet:
    """The curves that share a stack of panels."""

    title: Words
    curves: list[Curve]


class Arrangement:
    """The curves of one table along an `axis`, in no more than `most_facets` if that can be."""

    def __init__(self, grid: GridAxes, layout: Layout, axis: str, most_facets: int) -> None:
        """Choose the facets first, and then the colours and the marks within them."""
        self.grid = grid
        self.most_facets = most_facets
        self._settings = self._with_case_placed(constant_along(grid, axis), axis)
        color = self._factor_named(layout.color)
        columns = self._factor_named(layout.columns) if most_facets > 1 else []

        self._curve_of_row = group_numbers(self._settings)
        self.keys = self._settings[~self._curve_of_row.duplicated()]  # A row for each curve.
        self.splits = columns or self._models(color)
        while more := self._next_split(color):
            self.splits = [*self.splits, *more]
        self.hue, *others = self._factors(color)
        self.mark = [name for factor in others for name in factor]

        # Curves that are no product of two factors are easiest to follow by colour alone.
        curves = self._count(self.hue + self.mark)
        is_product = curves == self._count(self.hue) * self._count(self.mark)
        if not color and not is_product and curves <= MOST_COLOURS:
            self.hue = self.hue + self.mark
            self.mark = []

    @property
    def facet_count(self) -> int:
        """Count the facets that all the curves need."""
        return self._count(self.splits)

    def facets(self, x: str) -> list[Facet]:
        """Return the first `most_facets` facets."""
        found = []
        for keys in self._by_facet()[: self.most_facets]:
            curves = []
            for first_row, key in keys.iterrows():
                rows = self.grid.table[self._curve_of_row == self._curve_of_row[first_row]]
                hue = self._said(self.hue, key, beside=self.mark + self.splits)
                mark = self._said(self.mark, key, beside=self.hue + self.splits)
                curves.append(Curve(rows.sort_values(x, kind="stable"), hue, mark))
            found.append(Facet(self._title(keys), curves))
        return found

    def _with_case_placed(self, settings: pd.DataFrame, axis: str) -> pd.DataFrame:
        """Put a named case first. An unnamed one stays only if nothing else tells rows apart."""
        others = settings.drop(columns="case")
        if not settings["case"].astype(str).str.fullmatch(UNNAMED_CASE).all():
            return settings[["case", *others]]
        points = others.assign(place=self.grid.table[axis], rule=self.grid.table[RULE])
        return settings if points.duplicated().any() else others

    def _factor_named(self, column: str | None) -> Factor:
        """Return the settings that the `color` or `columns` key stands for, if they vary."""
        if column is None:
            return []
        role = RULE if column == "lam" else column
        if column == "spectrum_kind" and self._distinct("spectrum") == self._distinct(column):
            factor = ["spectrum"]
        elif role in ROLES:
            factor = [role, *self.grid.parameters(role)]
        elif column in RULES.values():
            factor = [column.removesuffix("_rule")]
        else:
            factor = [column]
            # A setting that is missing here is the x axis, or else a case that was not needed.
            is_on_x = column in self.grid.settings and column != "case"
            if column not in self._settings and not is_on_x:
                self._settings[column] = self.grid.table[column].map(words.as_said)

        factor = [name for name in factor if name in self._settings]
        return factor if group_numbers(self._settings[factor]).any() else []

    def _distinct(self, column: str) -> int:
        source = self.grid.settings if column in self.grid.settings else self.grid.table
        return int(source[column].nunique())

    def _count(self, names: Factor) -> int:
        """Count the combinations of these settings that the curves have."""
        return int(group_numbers(self.keys[names]).max()) + 1

    def _by_facet(self) -> list[pd.DataFrame]:
        return [keys for _, keys in self.keys.groupby(group_numbers(self.keys[self.splits]))]

    def _models(self, color: Factor) -> Factor:
        """Choose the case or the spectrum's kind as columns, if each is a model of many curves."""
        few = MOST_COLOURS if self.grid.names["spectrum"] else FEW
        if len(self.keys) <= few or self._count(["spectrum", *self._parameters("spectrum")]) == 1:
            return []
        for name in ("case", "spectrum"):
            is_free = name in self.keys and name not in color
            if is_free and 1 < self._count([name]) <= min(FEW, self.most_facets):
                return [name] if len(self.keys) > self._count([name]) else []
        return []

    def _parameters(self, role: str) -> Factor:
        return [name for name in self.grid.parameters(role) if name in self.keys]

    def _role(self, name: str) -> str:
        """Return the role that a parameter belongs to. Any other setting is its own role."""
        return self.grid.role_of.get(name, name)

    def _factors(self, color: Factor) -> list[Factor]:
        """List the factors that vary within a facet. The first is that of the colours."""
        taken = [*self.splits, *color]
        varying = distinguishing(self.keys, dict.fromkeys([*taken, *self.keys]))
        factors: list[Factor] = []
        for name in varying:
            if name in taken:
                continue
            if factors and self._is_nested(name, factors[-1]):
                factors[-1].append(name)
            else:
                factors.append([name])

        if color and self._count(self.splits + color) > self.facet_count:
            return [color, *factors]
        longest = max(factors, key=self._count, default=[])
        return [longest, *(factor for factor in factors if factor != longest)]

    def _is_nested(self, name: str, factor: Factor) -> bool:
        """Say whether a parameter belongs with a factor's kinds, in one entry of the legend.

        It does if only some of the kinds have it, or if it can follow the user's names for them.
        """
        role = self._role(name)
        if role != self._role(factor[0]):
            return False
        together = self._count([*factor, name])
        is_product = together == self._count(factor) * self._count([name])
        return not is_product or (bool(self.grid.names.get(role)) and together <= MOST_COLOURS)

    def _next_split(self, color: Factor) -> Factor:
        """Choose a factor to make more facets by, if the panels are crowded."""
        _, *others = self._factors(color)
        marks = self._count([name for factor in others for name in factor])
        curves = max(map(len, self._by_facet()))
        if self.most_facets == 1 or (marks <= MOST_MARKS and curves <= MOST_CURVES):
            return []

        def facets_with(factor: Factor) -> int:
            return self._count(self.splits + factor)

        apart = [factor for factor in others if self._role(factor[0]) not in COMPARED]
        fitting = [factor for factor in apart if facets_with(factor) <= self.most_facets]
        if fitting:
            return fitting[0]
        if marks > MOST_COLOURS:  # There are no more markers, so some facets may not be shown.
            return min(apart or others, key=facets_with)
        return []

    def _title(self, keys: pd.DataFrame) -> Words:
        """Say what sets a facet apart, with τ if that is one value here and another elsewhere."""
        differing = [name for name in keys if keys[name].nunique(dropna=False) == 1]
        differing = [name for name in differing if self._count([name]) > 1]
        names = list(self.splits)
        if "case" in names and UNNAMED_CASE.fullmatch(str(keys["case"].iloc[0])):
            unnamed = [name for name in differing if name != "case"]
            names = distinguishing(self.keys, unnamed) or names
        if "tau" in differing and "tau" not in names + self.hue + self.mark:
            names.append("tau")
        varying = [name for name in keys if keys[name].nunique(dropna=False) > 1]
        return self._said(names, keys.iloc[0], beside=varying)

    def _said(self, names: Factor, key: pd.Series, beside: Factor) -> Words:
        """Put some of a curve's settings into words, but none of those that are said `beside`."""
        parts = []
        for role in dict.fromkeys(map(self._role, names)):
            if role not in ROLES:
                parts.append(words.setting(role, key[role]))
                continue

            is_named = key.get(role) in self.grid.names[role]
            is_told_apart = role in names and self._count([role]) > 1
            # A kind without a name is known only by all of its parameters.
            says_all = role == RULE or (is_told_apart and not is_named and role != "design")
            wanted = [name for name in self._parameters(role) if name in names or says_all]
            if not says_all:
                same_kind = self.keys[self.keys[role] == key[role]]
                wanted = [name for name in wanted if same_kind[name].nunique(dropna=False) > 1]
            parameters = {name: key[name] for name in wanted if name not in beside}

            if is_named and role not in beside:
                parts.append(words.literal(key[role]))
            elif is_told_apart or (role == RULE and role in key):
                parts.append(words.kind(role, key[role]))
            parts += words.parameters(role, parameters)
        return words.joined(parts)
