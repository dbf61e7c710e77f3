"""The theory alone, at all the values of the user's parameters at once.

This does for parameters what `curves.py` does for n, and gives the rows that the bound cases would
give one by one. A place is one combination of the parameters' values, with one n. Whatever is
unusual or wrong at any place is left to the bound cases, whose messages name the place.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ridgesim.common import columns
from ridgesim.config.binding import bound_cases, dimension, parameters_label, with_values
from ridgesim.config.case import Case, Model, Scalar
from ridgesim.config.parameters import DIMENSION
from ridgesim.config.study import deviation
from ridgesim.engines.request import Fits
from ridgesim.errors import InputError
from ridgesim.model import Signal
from ridgesim.model.designs import Gaussian
from ridgesim.model.formulas import Expression, as_count
from ridgesim.model.kind import Kind
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, objects
from ridgesim.rules.given import Fixed
from ridgesim.runner.curves import (
    POINTS_AT_A_TIME,
    changes_only_d,
    separate_sums,
    truncated_sums,
    wants_only_ridge_theory,
)
from ridgesim.runner.keys import ColumnNames
from ridgesim.runner.points import Points
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.sizing import noise_levels, sized_setting
from ridgesim.settings.base import Setting
from ridgesim.theory.stacked import Stacked

FEWEST_PLACES = 4
"""Fewer are as quick one by one."""
LARGEST_COUNT = 2**53
"""Past this, float64 cannot hold every whole number."""


class _Unusual(InputError):
    """Some place needs a bound case of its own."""


@dataclass(frozen=True)
class ParameterCurve(Predictions):
    """The points at many places. The `case`, `model` and `setting` are those of the first place.

    Attributes
    ----------
    tau_at_places
        Each τ of the case at each place, (taus, places).
    varying
        The columns that differ from the first place's, with a value for each point.
    """

    tau_at_places: Array
    varying: dict[str, Any]

    @cached_property
    def tau_at_fits(self) -> Array:
        """Return each of the case's τ at each fit, (taus, fits)."""
        return np.tile(self.tau_at_places, len(self.points.methods))

    @cached_property
    def theory_columns(self) -> dict[str, Array]:
        """Return the columns that place each point, and its predictions."""
        return self.varying | super().theory_columns


def parameter_curves(case: Case, names: ColumnNames) -> list[ParameterCurve]:
    """Solve a case that has one spectrum and one signal, or return nothing if it is no curve."""
    combinations = list(product(*case.parameters.values()))
    if len(combinations) * len(case.n) < FEWEST_PLACES or not _is_plain(case):
        return []
    step = max(1, POINTS_AT_A_TIME // (len(case.n) * len(case.penalties)))
    try:
        return [
            _Places(case, combinations[start : start + step]).solved(names)
            for start in range(0, len(combinations), step)
        ]
    except InputError:
        return []


def _is_plain(case: Case) -> bool:
    """Say whether a template wants only the theory of Gaussian ridge, at λ that formulas give."""
    if not case.unbound or len(case.models) > 1:
        return False
    [(_, signal, *additions)] = case.models
    has_size_formula = any(isinstance(n, Expression) for n in case.n)
    return (
        wants_only_ridge_theory(case, case.designs)
        and all(isinstance(rule, Fixed) for rule in case.penalties)
        and (bool(case.tau) or type(signal).noise is Signal.noise)
        and (len(case.n) == 1 or not has_size_formula)
        and not any(additions)
        and not signal.is_random  # Its spread needs each point's own Σb⁴.
    )


class _Places:
    """Some combinations of a case's parameters, each with every n. n changes fastest."""

    def __init__(self, case: Case, combinations: list[tuple[float, ...]]) -> None:
        """Work out n and d at each place. Either may follow from the other."""
        self.case = case
        self.combinations = [dict(zip(case.parameters, each, strict=True)) for each in combinations]
        self.count = len(combinations) * len(case.n)
        self.variables: dict[str, Array] = {
            name: np.repeat([each[name] for each in self.combinations], len(case.n))
            for name in case.parameters
        }
        """The value of each name that a formula may use, at each place."""

        size = case.n[0]
        if not isinstance(size, Expression):
            self.variables["n"] = np.tile(case.n, len(combinations))
        elif DIMENSION not in size.names:
            self.variables["n"] = self._counts(size)
        if DIMENSION in case.unbound or changes_only_d(case.models[0]):
            self.variables[DIMENSION] = self._dimensions()
        if "n" not in self.variables:
            self.variables["n"] = self._counts(size)

    def solved(self, names: ColumnNames) -> ParameterCurve:
        """Solve the theory at every place, λ and τ."""
        at_first = {name: [value] for name, value in self.combinations[0].items()}
        first = next(bound_cases(replace(self.case, parameters=at_first)))
        [model] = first.models
        sized, setting = self._setting(0)
        taus = self.case.tau or noise_levels(first, model, sized)
        points = self._points(taus, n_first=model.depends_on_n)
        fits = self._fits(points)

        sums, d = self._sums()
        place_of_fits = np.tile(np.arange(self.count), len(points.methods))
        d = d[place_of_fits]
        theory = sums[place_of_fits].predict(d, fits.n, fits.lam)

        tau = np.array([self._values(each) for each in taus])
        for value in np.unique(tau).tolist():
            deviation(value)  # It refuses a τ that is not valid.
        at_places = self._columns(names, sized)
        varying = {name: values[place_of_fits[points.fit]] for name, values in at_places.items()}
        return ParameterCurve(
            first, model, sized, setting, points, fits, d, theory, theory, tau, varying
        )

    def _values(self, given: Scalar) -> Array:
        """Return a number or a formula at each place."""
        if not isinstance(given, Expression):
            return np.full(self.count, given)
        values = given.over(self.variables) + np.zeros(self.count)
        if not np.isfinite(values).all():
            raise _Unusual(f"{given} is not finite")
        return values

    def _counts(self, given: Scalar) -> Array:
        counts = np.array(list(map(as_count, self._values(given).tolist())))
        if counts.min() < 1 or counts.max() > LARGEST_COUNT:
            raise _Unusual(f"{given} is not a usual count")
        return counts

    def _dimensions(self) -> Array:
        [spectrum] = self.case.spectra
        if DIMENSION in spectrum.formulas:
            return self._counts(spectrum.formulas[DIMENSION])
        if not spectrum.formulas:
            return np.full(self.count, dimension(spectrum, 1))
        sizes = self.variables.get("n", np.ones(self.count)).tolist()
        places = zip(self._each_place(), sizes, strict=True)
        return np.array([dimension(spectrum.bound(values), n) for values, n in places])

    def _each_place(self) -> Iterator[dict[str, float]]:
        for combination in self.combinations:
            yield from [combination] * len(self.case.n)

    def _setting(self, place: int) -> tuple[Model, Setting]:
        """Return one place's model, with numbers for all its formulas, and its setting."""
        values = {name: float(column[place]) for name, column in self.variables.items()}
        n = values.pop("n")
        case = with_values(replace(self.case, n=[n], penalties=[], tau=[]), values)
        sized, setting = sized_setting(case, case.models[0], Gaussian(), n)
        if not setting.has_papers_theory or sized.spectrum.resolution:
            raise _Unusual("the theory is not the paper's")
        return sized, setting

    def _problem(self, place: int) -> Problem:
        _, setting = self._setting(place)
        return setting.problem

    def _sums(self) -> tuple[Stacked, Array]:
        """Return the sums over the spectrum and the signal at each place, and d there."""
        [model] = self.case.models
        n = self.variables["n"]
        if changes_only_d(model):
            d = self.variables[DIMENSION]
            if sums := truncated_sums(self._problem, model.signal, d):
                return sums, d
        if model.depends_on_n:
            return separate_sums(self._problem, n)

        # The model depends on no other name either, so all the places share one problem.
        problem = self._problem(0)
        sizes, size_at = np.unique(n, return_inverse=True)
        sums = Stacked.of_each([problem] * len(sizes), sizes)
        return sums[size_at], np.full(self.count, problem.spectrum.rank)

    def _points(self, taus: list[Scalar], n_first: bool) -> Points:
        """Return the table of points, whose `sizes` number the places."""
        points = Points.of(self.case, taus, np.arange(float(self.count)), n_first=True)
        if n_first:
            return points
        shape = (len(self.combinations), len(self.case.n), len(taus), -1)
        rows = np.arange(len(points)).reshape(shape).swapaxes(1, 2).ravel()
        return replace(points, tau=points.tau[rows], rule=points.rule[rows], fit=points.fit[rows])

    def _fits(self, points: Points) -> Fits:
        given = [method.rule.parameters["lam"] for method in points.methods]
        lam = np.concatenate([self._values(each) for each in given])
        if lam.min() < 0:
            raise _Unusual("λ is negative")
        n = np.tile(self.variables["n"], len(points.methods))
        estimators = objects(self.case.estimators * len(n))
        is_ridge = np.full(len(n), True)
        return Fits(n, lam, estimators, is_ridge, np.full(len(n), None), tau=np.zeros(len(n)))

    def _columns(self, names: ColumnNames, sized: Model) -> dict[str, Any]:
        """Return the user's parameters at each place, and the kinds' numbers that follow them."""
        found: dict[str, Any] = {name: self.variables[name] for name in self.case.parameters}
        if self.case.parameters:
            found[columns.PARAMETERS] = objects(list(map(parameters_label, self._each_place())))

        [model] = self.case.models
        roles: list[tuple[str, Kind, Kind]] = [
            ("spectrum", model.spectrum, sized.spectrum),
            ("signal", model.signal, sized.signal),
        ]
        for role, template, kind in roles:
            for key, formula in template.expressions():
                is_fixed_ratio = key == "d_over_n" and "n" not in formula.names
                if key in kind.numbers or is_fixed_ratio:
                    read = self._counts if key in kind.counts else self._values
                    found[names[role, key]] = read(formula)
        return found
