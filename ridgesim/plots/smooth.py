"""The theory between a sweep's points, and past them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ridgesim.config.case import Case, Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.kind import Kind
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array
from ridgesim.plots.scales import wants_log
from ridgesim.plots.settings import across, of_design
from ridgesim.rules.given import Fixed
from ridgesim.rules.predicted import Optimal, OptimalSigned
from ridgesim.runner.grid import Grid
from ridgesim.system.progress import Progress
from ridgesim.tables import build

FINE, COARSE = 300, 100
"""How many points a curve gets: along n or λ, which cost little, and along any other axis."""
MOST_MODELS, MOST_POINTS = 500, 100_000
"""What a figure may spend on this. Each spectrum and signal costs a few milliseconds."""
SEARCH, RULE_SEARCH = 30, 4
"""An optimal time, and a λ that has to be searched for, cost as much as so many."""
BELOW_FIRST = 8
"""Points between 0 and the first positive value of a logarithmic axis."""
Kinds = TypeVar("Kinds", bound=Kind)


class SmoothTheory:
    """`of(rows)` gives a curve's theory: finely if the `study` allows, or else at its own rows."""

    def __init__(
        self, study: Study | None, summary: pd.DataFrame, axis: str, extend: float | None
    ) -> None:
        self.axis, self.extend, self.curves = axis, extend, {}
        if study is None:
            if extend is not None:
                raise InputError("extend needs the model itself, and not a table: use result.plot")
            return
        try:
            table = _fine_table(study, summary[axis].dropna().unique().astype(float), axis, extend)
        except InputError:
            if extend is not None:
                raise
            return  # Between two valid points there may be one that is not, such as k > d.
        if table is not None:
            table = table.sort_values(axis, kind="stable")
            self.keys = self._keys(summary)
            self.curves = dict(list(table.groupby(self._keys(table), sort=False)))

    def _keys(self, table: pd.DataFrame) -> pd.Series:
        """A text for each row, of all that its theory depends on besides the axis."""
        found = across(table, self.axis)
        found = found.drop(columns=[*of_design(found.columns), "noise", "case"], errors="ignore")
        keys = table["design"].where(table["design"].isin(Rows.kinds()), "")
        if "estimator" in found:  # A table of format 1 has none.
            found["estimator"] = found["estimator"].mask(found["estimator"] == Ridge.kind)
        for name in sorted(found):
            values = found[name].astype(float) if found[name].dtype.kind in "iu" else found[name]
            keys += values.map(f"{name}={{}};".format).where(values.notna(), "")
        return keys

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        if not self.curves or (fine := self.curves.get(self.keys[rows.index[0]])) is None:
            return rows
        ends = [
            *rows[self.axis].agg(["min", "max"]),
            *([] if self.extend is None else [self.extend]),
        ]
        return fine[fine[self.axis].between(min(ends), max(ends))].drop_duplicates(self.axis)


def _fine_table(study: Study, own: Array, axis: str, extend: float | None) -> pd.DataFrame | None:
    own = own[np.isfinite(own)]
    ends = np.append(own, [] if extend is None else extend)
    if len(np.unique(ends)) < 2:
        return None
    # What one more value of the axis costs, from the difference that it makes.
    one, two = (_along(study, axis, np.unique(ends)[:count]) for count in (1, 2))
    models, points = _models(two) - _models(one), two.points - one.points
    if points <= 0 or (_models(one) > MOST_MODELS and extend is None):
        return None
    count = min(FINE if axis in ("n", "lam") else COARSE, MOST_POINTS // points)
    count = min(count, MOST_MODELS // models) if models else count
    if count <= len(own) and extend is None:
        return None
    values = np.union1d(ends, _spaced(ends, max(count, 2)))
    with Progress("Drawing the theory") as progress:
        return build.theory(Grid(_along(study, axis, values), progress)).to_pandas()


def _spaced(ends: Array, count: int) -> Array:
    if not wants_log(ends):
        return np.linspace(ends.min(), ends.max(), count)
    first = ends[ends > 0].min()
    return np.append(
        np.linspace(ends.min(), first, BELOW_FIRST), np.geomspace(first, ends.max(), count)
    )


def _models(study: Study) -> int:
    """The work in the theory, in units of one model."""
    total = 0
    for case in study.cases:
        plain = not (
            case.test_spectra
            or case.features
            or any(own.kind == "labels" for own in case.signals)
            or HeldOut() in case.designs
        )
        searches = sum(
            isinstance(rule, OptimalSigned if plain else Optimal) for rule in case.penalties
        )
        filters = sum(
            SEARCH if own.has_optimal_parameter else type(own) is not Ridge
            for own in case.estimators
        )
        each = len(case.n) * (
            searches * max(len(case.tau), 1) * RULE_SEARCH + filters * len(case.penalties)
        )
        total += sum(each + (len(case.n) if model.depends_on_n else 1) for model in case.models)
    return total


def _along(study: Study, axis: str, values: Array) -> Study:
    """The theory of the same cases, with these `values` on the axis."""
    apart = [replace(case, spectra=own) for case in study.cases for own in _by_ratio(case, axis)]
    cases = [_case_along(case, axis, values) for case in apart]
    return Study([case for case in cases if case.points], None)


def _by_ratio(case: Case, axis: str) -> list[list[Spectrum]]:
    """Along n, each spectrum with a `d_over_n` needs values of its own."""
    return [[spectrum] for spectrum in case.spectra] if axis == "n" else [case.spectra]


def _with_whole_d(values: Array, other: float, own: list[float]) -> Array:
    """Move n, or d/n, to where its product with the `other` is whole. Rounding d would zigzag."""
    return np.unique(
        np.where(np.isin(values, own), values, np.maximum((values * other).round(), 1) / other)
    )


def _case_along(case: Case, axis: str, values: Array) -> Case:
    origins: dict[object, Node] = defaultdict(lambda: Node(None, "plot"))
    # Only real rows have a theory of their own.
    designs = [design if isinstance(design, Rows) else Gaussian() for design in case.given_designs]
    distinct: list[Design] = list(dict.fromkeys(designs))
    case = replace(case, trials=0, precision=None, given_designs=distinct, origins=origins)
    ratios = [kind.numbers["d_over_n"] for kind in case.spectra if "d_over_n" in kind.numbers]
    if axis == "d_over_n":
        values = _with_whole_d(values, min(case.n), ratios)
    if axis == "n" and ratios:
        return replace(
            case, n=_with_whole_d(values, ratios[0], [*case.n, values.max()]).clip(1).tolist()
        )
    if axis == "n":
        whole = all(n.is_integer() for n in case.n)
        return replace(case, n=np.unique(values.round() if whole else values).tolist())
    if axis == "tau":
        return replace(case, tau=values.tolist())
    if axis == "lam":
        return replace(case, penalties=[Fixed(lam) for lam in values.tolist()])
    if axis == "random_features" and case.features:
        return replace(case, features=np.unique(values.round()).tolist())
    for role in ("spectra", "signals", "penalties", "estimators", "test_spectra"):
        name = axis.removeprefix("test_") if role == "test_spectra" else axis
        if (role != "test_spectra" or name != axis) and (
            varied := _varied(getattr(case, role), name, values)
        ):
            changes: dict[str, Any] = {role: varied}
            return replace(case, **changes)
    return replace(case, n=[])


def _varied(kinds: Sequence[Kinds], axis: str, values: Array) -> list[Kinds]:
    """Those that have the parameter `axis`, at each of its `values`."""
    families = {}
    for kind in (kind for kind in kinds if axis in kind.numbers):
        others = [item for item in kind.parameters.items() if item[0] not in (axis, *kind.arrays)]
        families[type(kind), kind.title if kind.arrays else "", *others] = kind
    return [
        type(kind)(**kind.parameters | {axis: value})
        for kind in families.values()
        for value in np.unique(values.round() if axis in kind.counts else values).tolist()
    ]
