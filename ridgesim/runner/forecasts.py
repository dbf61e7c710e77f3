"""The points of a `held_out` model at which n is N or more. They get a forecast, and no trials."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from ridgesim.common import columns
from ridgesim.common.values import show
from ridgesim.config import axes
from ridgesim.config.case import Case, Model
from ridgesim.config.document import Node
from ridgesim.engines.request import Fits
from ridgesim.errors import InputError
from ridgesim.model import Design
from ridgesim.model.data import Data
from ridgesim.model.kind import digest
from ridgesim.model.population import Population
from ridgesim.model.rows import Rows
from ridgesim.model.targets import Labels
from ridgesim.numerics.floats import Array, objects
from ridgesim.rules.predicted import Edge, Optimal, OptimalSigned
from ridgesim.runner.points import Method, Points
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.sizing import noise_levels, sized_setting, values_at
from ridgesim.settings.base import Setting
from ridgesim.settings.real_rows import RealRows
from ridgesim.theory.forecast import Forecast, Forecaster

_forecasters: WeakKeyDictionary[Population, dict[str, Forecaster]] = WeakKeyDictionary()
"""By their labels' digest. A figure asks again, and must not have to decompose a kernel again."""


def rows_to_draw(model: Model, design: Design) -> float:
    """Return the n from which no row is left to test on. It is infinite but for `held_out`."""
    if isinstance(design, Rows) and isinstance(model.spectrum, Population):
        return design.pool(model.spectrum.size)
    return np.inf


def require_forecasts(case: Case) -> None:
    """Refuse an n of N or more beside anything that has no forecast. This takes no work."""
    for model in case.models:
        for design in case.designs_for(model.spectrum, model.signal):
            with case.origins["n"].blamed():
                _require_forecast(case, model, design, max(case.n))


def prepare_extension(case: Case, model: Model, plot: Node | None) -> None:
    """Forecast at the n to which the figure will extend, while a kernel is still decomposed.

    If there is no forecast there, that is then known before any trial.
    """
    keys = plot.entries() if plot else {}
    is_along_n = keys["x"].value == "n" if "x" in keys else len(case.n) > 1
    if not (is_along_n and "extend" in keys and keys["extend"].value):
        return
    n = axes.scalar(keys["extend"])
    for design in case.designs_for(model.spectrum, model.signal):
        if n >= rows_to_draw(model, design):
            with keys["extend"].blamed():
                _require_forecast(case, model, design, n)
            Forecasts.of(case, model, design, np.array([n]))


def _require_forecast(case: Case, model: Model, design: Design, n: float) -> None:
    size = rows_to_draw(model, design)
    obstacles = _obstacles(case, model) if n >= size else []
    if obstacles:
        raise InputError(
            f"held_out needs n below the {size:,.0f} rows, got {show(n)}: past them there is a "
            f"forecast for plain ridge, but none for {obstacles[0]}. "
            f"Lower n to {size - 1:,.0f} at most"
        )


def _obstacles(case: Case, model: Model) -> list[str]:
    """Name the parts of a model that make it more than plain ridge on the user's rows."""
    found = [kind.label for kind in case.estimators if not kind.is_always_ridge]
    found += [rule.label for rule in case.penalties if isinstance(rule, Edge | OptimalSigned)]
    if model.features:
        found.append("random_features")
    if model.members:
        found.append("an ensemble")
    if model.signal.is_random:
        found.append("a random signal")
    is_labelled_table = isinstance(model.spectrum, Data) and isinstance(model.signal, Labels)
    if model.observed and not is_labelled_table:  # That is only a narrower table.
        found.append("observed, except on a table with its labels")
    return found


@dataclass(frozen=True)
class Forecasts(Predictions):
    """Predictions that come from the leave-one-out errors of the whole table."""

    theory: Forecast

    @classmethod
    def of(cls, case: Case, model: Model, design: Design, n: Array) -> Self:
        """Forecast the risk at each n, all of which are N or more."""
        sized, setting = sized_setting(case, model, design, n[0])
        points = Points.of(case, noise_levels(case, model, sized), n)
        forecaster = _forecaster(setting)
        fits = Fits.stacked(
            [_resolve(case, setting, method, points.sizes) for method in points.methods]
        )
        with case.origins["lambda"].blamed():
            theory = forecaster.predict(fits.n, fits.lam)
        d = np.full(len(fits), setting.problem.spectrum.rank)
        return cls(case, model, sized, setting, points, fits, d, theory, theory)

    @property
    def simulates(self) -> bool:
        return False

    @cached_property
    def forecast_errors(self) -> Array:
        return self.theory.error[self.points.fit]

    def _diagnostics(self, tau: Array) -> dict[str, Array]:
        return {}

    def finite_n_columns(self, design: Design) -> dict[str, Array]:
        """Return null columns, as no offset or spread is known for real rows."""
        return {
            columns.of(quantity, name): np.full(len(self.points), np.nan)
            for quantity in ("variance", "bias", "risk")
            for name in ("offset", "spread")
        }

    def advice(self) -> list[str]:
        """Say where a search for the best λ stopped at the least that can be answered."""
        searches = np.array([isinstance(method.rule, Optimal) for method in self.points.methods])
        stopped = searches[self.points.method_of_fits]
        stopped &= _forecaster(self.setting).stops_at_limit(self.fits.n, self.fits.lam)
        if not stopped.any():
            return []
        k = stopped.argmax()
        others = len(np.unique(self.fits.n[stopped])) - 1
        elsewhere = f" The same holds at {others:,} more n." if others else ""
        return [
            f"At n = {show(self.fits.n[k])}, optimal stops at λ = {self.fits.lam[k]:.3g}, the "
            f"least that the rows of {self.model.spectrum.label} can speak for. The true best λ "
            f"is lower still.{elsewhere}"
        ]


def _forecaster(setting: Setting) -> Forecaster:
    assert isinstance(setting, RealRows)
    population = setting.problem.spectrum
    assert isinstance(population, Population)
    known = _forecasters.setdefault(population, {})
    key = digest(*setting.target)
    if key not in known:
        if isinstance(population, Data):
            setting.features()  # This refuses a row beside which the others have no digits.
        intercepts = setting.problem.sampling.intercepts
        known[key] = Forecaster(population, *setting.target, intercepts)
    return known[key]


def _resolve(case: Case, setting: Setting, method: Method, n: Array) -> Fits:
    """Work out λ at each n. A rule that tunes it on each trial has the theory of `optimal`."""
    rule, estimator, given_tau = method
    tau = values_at(case, "tau", given_tau, n)
    if isinstance(rule, Optimal):
        lam = np.array(list(map(_forecaster(setting).best_penalty, n.tolist(), tau.tolist())))
    else:
        with case.origins[rule].blamed():
            lam = rule.penalties(setting.problem, estimator, n, tau)
    estimators = objects([estimator]).repeat(len(n))
    return Fits(n, lam, estimators, np.full(len(n), True), rule.tunings(tau), tau)
