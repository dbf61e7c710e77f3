"""The theory between a sweep's points, and past them.

The study is copied with many more values on the x axis, as far as a budget allows, and solved.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ridgesim.common.columns import COUNTS, EQUIVALENT, NONE
from ridgesim.config.binding import bound_cases
from ridgesim.config.case import AXIS_FIELDS, Case, Study
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.designs import Design, Gaussian
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.kind import Kind, digest
from ridgesim.model.rows import Rows
from ridgesim.numerics.floats import Array
from ridgesim.plots.along_parameter import cases_along
from ridgesim.plots.scales import wants_log
from ridgesim.plots.series import END_OF_LEVEL
from ridgesim.plots.x_axis import STOPPING, constant_along
from ridgesim.rules.given import Fixed
from ridgesim.rules.predicted import Optimal, OptimalSigned
from ridgesim.runner.grid import Grid
from ridgesim.system.progress import Progress
from ridgesim.tables import build
from ridgesim.tables.axes import RULE, GridAxes
from ridgesim.tables.keys import added_labels

FINE = 150
"""The most points that a curve gets."""
BELOW_FIRST = 8
"""The points between 0 and the first positive value of a logarithmic axis."""
BUDGET = 300
"""What a figure may spend, in units of one plain model, which takes a few milliseconds."""
COST_OF_POINT = 0.02
COST_OF_GENERAL_MODEL = 6
COST_OF_BEST_PENALTY = 2
"""What one more point, a model with a shift or random features, and ridge's best λ cost."""
TRIES_IN_SEARCH = 30
"""Another estimator's best λ or time costs about as much as so many of its points."""
COST_OF_JUMP = 50
"""A filter that jumps, such as PCR's, takes a fifth of a second a point, or more."""
AXES_OF_KINDS = ("spectra", "signals", "penalties", "estimators")

Kinds = TypeVar("Kinds", bound=Kind)


class SmoothTheory:
    """Each curve's theory: at fine points if the `study` allows, or else at its own rows."""

    def __init__(
        self, study: Study | None, grid: GridAxes, axis: str, extend: float | None
    ) -> None:
        """Solve the theory along an `axis`, and on to `extend` if that is given."""
        self.axis = axis
        self.extend = [] if extend is None else [extend]
        self.curves: dict[Any, pd.DataFrame] = {}
        if study is None:
            if self.extend:
                raise InputError("extend needs the model itself, and not a table: use result.plot")
            return

        try:
            if axis == EQUIVALENT:
                table = _equivalent_table(study, grid)
            else:
                table = _fine_table(study, axis, grid.table[axis].to_numpy(float), self.extend)
        except InputError:
            if self.extend:
                raise
            return  # Between two valid points there may be one that is not, such as k > d.
        if table is not None:
            self.keys = self._keys(grid)
            fine_keys = self._keys(GridAxes(table))
            self.curves = dict(list(table.sort_values(axis, kind="stable").groupby(fine_keys)))

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the theory of the curve that has these rows."""
        if not self.curves or END_OF_LEVEL in rows:
            return rows
        fine = self.curves.get(self.keys[rows.index[0]])
        if fine is None:
            return rows
        ends = [*rows[self.axis], *self.extend]
        return fine[fine[self.axis].between(min(ends), max(ends))].drop_duplicates(self.axis)

    def _keys(self, grid: GridAxes) -> pd.Series:
        """Return a text for each row, of all that its theory depends on besides the axis."""
        table = grid.table
        unused = ["design", *grid.parameters("design"), "noise", "case", "seed"]
        found = constant_along(grid, self.axis)
        found = found.drop(columns=[*unused, *added_labels(table)], errors="ignore")
        swept_role = "estimator" if self.axis == EQUIVALENT else grid.role_of.get(self.axis)
        for role in ("spectrum", "signal", "test_spectrum", "estimator"):
            if role in found and role != swept_role:
                # Whole labels tell unnamed arrays apart. Older tables lack the usual ones.
                found[role] = table[role].mask(table[role].isin((Ridge.kind, NONE)))

        keys = table["design"].where(table["design"].isin(Rows.kinds()), "").astype(object)
        for name in sorted(found):
            values = found[name].astype(float) if found[name].dtype.kind in "iu" else found[name]
            keys += values.map(f"{name}={{}};".format).where(values.notna(), "").astype(object)
        return keys


def _fine_table(study: Study, axis: str, own: Array, extend: list[float]) -> pd.DataFrame | None:
    """Solve the theory at as many values as the budget allows, if that is worth doing."""
    values = np.union1d(own[np.isfinite(own)], extend)
    if len(values) < 2:
        return None
    first_cost = _cost(_along(study, axis, values[:1]))
    further_cost = _cost(_along(study, axis, values[[0, -1]])) - first_cost
    if further_cost <= 0:
        return None

    # The curve passes through its own points too, so those are paid for first.
    count = min(FINE, int((BUDGET - first_cost) / further_cost) - len(values))
    if _makes_kernels(study, axis):
        count = 0
    if extend:
        count = max(count, BELOW_FIRST)
    elif count < len(values):
        return None
    fine = _along(study, axis, np.union1d(values, _spaced(values, count)))
    with Progress("Drawing the theory") as progress:
        return build.theory(Grid(fine, progress)).to_pandas()


def _equivalent_table(study: Study, grid: GridAxes) -> pd.DataFrame:
    """Solve ridge along λ, and the others along their own parameter, beside the grid's rows."""
    own = grid.table
    parts = [own]
    of_ridge = own[own["estimator"] == Ridge.kind]
    if of_ridge[RULE].nunique() > 1:
        cases = []
        for case in study.cases:
            ridges: list[Estimator] = [kind for kind in case.estimators if type(kind) is Ridge]
            cases.append(replace(case, estimators=ridges))
        only_ridge = Study([case for case in cases if case.estimators], None)
        fine = _fine_table(only_ridge, "lam", of_ridge["lam"].to_numpy(float), [])
        if fine is not None:
            parts.append(fine.assign(**{EQUIVALENT: fine["lam"]}))

    for name in grid.settings.columns.intersection(STOPPING):
        fine = _fine_table(study, name, grid.numbers(name).to_numpy(float), [])
        if fine is not None:
            parts.append(fine)
    return pd.concat(parts, ignore_index=True)


def _makes_kernels(study: Study, axis: str) -> bool:
    """Tell whether finer points would each have a kernel of their own to decompose."""
    spectra = [spectrum for case in study.cases for spectrum in case.spectra]
    kernels = [spectrum for spectrum in spectra if isinstance(spectrum, FeatureKernel)]
    return any(kernel.formulas or axis in kernel.numbers for kernel in kernels)


def _spaced(values: Array, count: int) -> Array:
    """Spread so many points over the sorted `values`, evenly as their axis will show them."""
    if not wants_log(values):
        return np.linspace(values[0], values[-1], count)
    first = values[values > 0][0]
    below = np.linspace(values[0], first, BELOW_FIRST)
    return np.append(below, np.geomspace(first, values[-1], count))


def _cost(study: Study) -> float:
    """Estimate the work in a study's theory, in the units of the budget."""
    total = COST_OF_POINT * study.points
    for case in chain.from_iterable(map(bound_cases, study.cases)):
        has_real_rows = any(isinstance(design, Rows) for design in case.designs)
        has_counts = any(case.axes[name] for name in COUNTS)
        is_general = bool(case.test_spectra or has_counts or has_real_rows)
        searched = OptimalSigned if not is_general else Optimal
        searches = sum(isinstance(rule, searched) for rule in case.penalties)
        at_each_n: float = COST_OF_BEST_PENALTY * searches * max(len(case.tau), 1)
        for estimator in case.estimators:
            if type(estimator) is not Ridge:
                at_each_n += _cost_of_mixtures(case, estimator)

        for model in case.models:
            solved = len(case.n) if model.depends_on_n else 1
            total += solved * (COST_OF_GENERAL_MODEL if is_general and solved > 1 else 1)
            total += at_each_n * len(case.n)
    return total


def _cost_of_mixtures(case: Case, estimator: Estimator) -> float:
    """Estimate the work at one n for an estimator other than ridge, over all of a case's λ."""
    noise_levels = max(len(case.tau), 1)
    each = COST_OF_JUMP if estimator.declares_jumps() else 1
    if estimator.has_optimal_parameter:
        each *= TRIES_IN_SEARCH
    searches = sum(isinstance(rule, Optimal) for rule in case.penalties)
    given = len(case.penalties) - searches
    return each * (given + TRIES_IN_SEARCH * searches * noise_levels)


def _along(study: Study, axis: str, values: Array) -> Study:
    """Copy a study for its theory alone, with these `values` on the axis."""
    cases = []
    for case in study.cases:
        # Only real rows have a theory of their own.
        designs: list[Design] = [
            design if isinstance(design, Rows) else Gaussian() for design in case.given_designs
        ]
        case = replace(
            case,
            trials=0,
            precision=None,
            given_designs=list(dict.fromkeys(designs)),
            origins=defaultdict(lambda: Node(None, "plot")),
        )
        if axis == "n":
            cases += _cases_along_n(case, values)
        elif axis in case.parameters:
            cases += cases_along(case, axis, values)
        else:
            cases.append(_case_along(case, axis, values))
    return Study([case for case in cases if case.points], None)


def _cases_along_n(case: Case, values: Array) -> list[Case]:
    """Give each spectrum its own n, as one with a `d_over_n` needs those at which d is whole."""
    sizes = [size for size in case.n if not isinstance(size, str)]
    cases = []
    for spectrum in case.spectra:
        if "d_over_n" in spectrum.numbers:
            n = _with_whole_d(values, spectrum.numbers["d_over_n"], [*sizes, values.max()]).clip(1)
        elif all(size.is_integer() for size in sizes):
            n = values.round()
        else:
            n = values
        cases.append(replace(case, spectra=[spectrum], n=np.unique(n).tolist()))
    return cases


def _with_whole_d(values: Array, other: float, kept: list[float]) -> Array:
    """Move n, or d/n, to where its product with the `other` is whole. Rounding d would zigzag."""
    moved = np.maximum((values * other).round(), 1) / other
    return np.unique(np.where(np.isin(values, kept), values, moved))


def _case_along(case: Case, axis: str, values: Array) -> Case:
    """Put the `values` on any axis but n. A case that lacks the axis is left with no points."""
    if axis == "tau":
        return replace(case, tau=values.tolist())
    if axis == "lam":
        return replace(case, penalties=[Fixed(lam) for lam in values.tolist()])
    if axis in COUNTS and case.axes[axis]:
        counts: dict[str, Any] = {AXIS_FIELDS[axis]: np.unique(values.round()).tolist()}
        return replace(case, **counts)
    if axis == "d_over_n" and not any(isinstance(size, str) for size in case.n):
        ratios = [kind.numbers[axis] for kind in case.spectra if axis in kind.numbers]
        values = _with_whole_d(values, min(case.n), ratios)

    parameter = axis.removeprefix("test_")
    roles = AXES_OF_KINDS if parameter == axis else ("test_spectra",)
    for role in roles:
        changes: dict[str, Any] = {role: _varied(getattr(case, role), parameter, values)}
        if changes[role]:
            return replace(case, **changes)
    return replace(case, n=[])


def _varied(kinds: Sequence[Kinds], parameter: str, values: Array) -> list[Kinds]:
    """Return the kinds that have a parameter, at each of its `values`."""
    families = {}
    for kind in kinds:
        if parameter in kind.numbers:
            others = {key: own for key, own in kind.parameters.items() if key != parameter}
            families[type(kind), kind.name, digest(*others, *others.values())] = kind
    return [
        type(kind)(**kind.parameters | {parameter: value, "name": kind.name})
        for kind in families.values()
        for value in np.unique(values.round() if parameter in kind.counts else values).tolist()
    ]
