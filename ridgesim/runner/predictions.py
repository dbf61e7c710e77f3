"""The theory at every point of one model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ridgesim.common import columns
from ridgesim.config.case import Case, Model
from ridgesim.engines.request import Fits, Request
from ridgesim.estimators.regressor import Regressor
from ridgesim.model import Design
from ridgesim.model.kind import digest
from ridgesim.numerics.floats import Array, Indices, objects
from ridgesim.quantities.base import Quantity
from ridgesim.rules.given import InSampleSize
from ridgesim.rules.predicted import Optimal
from ridgesim.runner import fingerprint
from ridgesim.runner.expansions import VALIDATED_TRIALS, FiniteN, finite_n
from ridgesim.runner.points import Method, Points
from ridgesim.runner.sizing import noise_levels, sized_setting, values_at
from ridgesim.settings.base import Setting
from ridgesim.theory import best_penalty, general
from ridgesim.theory.risk import Prediction, representable, require

BLAMED_BY_THEORY = ("n", "lambda", "estimator", "test_spectrum", "random_features")
"""The keys that an error of the theory may name. One that names none is the spectrum's."""


@dataclass(frozen=True)
class Predictions:
    """One model of a case, with the `points` that the case asks of it and the `fits` behind those.

    Attributes
    ----------
    sized
        The model with its formulas in n worked out.
    d, theory
        The rank and the prediction at each of the fits.
    ridge
        The theory of the plain ridge that is nearest to each of them.
    """

    case: Case
    model: Model
    sized: Model
    setting: Setting
    points: Points
    fits: Fits
    d: Array
    theory: Prediction
    ridge: Prediction

    @classmethod
    def of(cls, case: Case, model: Model, design: Design, n: Array) -> Self:
        """Solve the theory. If the model depends on n, there must be only one."""
        sized, setting = sized_setting(case, model, design, n[0])
        problem = setting.problem
        points = Points.of(case, noise_levels(case, model, sized), n)
        fits = resolve_fits(case, setting, points)

        origins = case.origins
        culprits = {key: origins[key] for key in BLAMED_BY_THEORY if key in origins}
        with origins["n"].child(culprits, "").blamed(default=origins[model.spectrum]):
            # A stand-in only has its n checked, so it takes a λ that is always safe.
            known = fits.with_stand_ins(float(problem.spectrum.at(1)))
            estimators = None if known.is_ridge.all() else known.estimators
            theory = general.predict(problem, known.n, known.lam, estimators)
            ridge = general.nearest_ridge(problem, theory)
            general.require_resolved(problem, theory, ridge)
        whole = sized.spectrum if sized.observed else problem.spectrum
        d = np.full(len(fits), whole.rank)
        return cls(case, model, sized, setting, points, fits, d, theory, ridge)

    @property
    def simulates(self) -> bool:
        """Whether these points get trials."""
        return self.case.simulates

    @cached_property
    def forecast_errors(self) -> Array:
        """The standard error of the predicted risk at each point. Only a forecast has one."""
        return np.full(len(self.points), np.nan)

    def advice(self) -> list[str]:
        """Return what the user should know of these points."""
        return [
            f"{estimator.label} has no theory at some λ that may be best. So where trials choose "
            "their own λ, the theory may be null, and a simulation draws every column."
            for estimator in self.fits.estimators[self.fits.lacks_best_penalty]
        ]

    @cached_property
    def tau_at_fits(self) -> Array:
        """The value of each of the case's τ at each fit's n, (taus, fits)."""
        points = self.points
        at_sizes = [values_at(self.case, "tau", tau, points.sizes) for tau in points.taus]
        return np.tile(at_sizes, len(points.methods))

    @cached_property
    def theory_columns(self) -> dict[str, Array]:
        """The columns that place each point, and its predictions."""
        points = self.points
        theory = self.theory[points.fit]
        tau = self.tau_at_fits[points.tau, points.fit]
        lam = self.fits.lam[points.fit]
        place = {"d": self.d[points.fit], "n": theory.n, "lam": lam, "tau": tau}
        found = {"lam_star": theory.lam_star, "df1": theory.df1, "df2": theory.df2}

        origins = self.case.origins
        with origins.get("tau", origins[self.model.signal]).blamed():
            for quantity in self.case.quantities:
                if quantity.predicted:
                    found[columns.of(quantity.name, "theory")] = _predicted(quantity, theory, tau)
            found[columns.FORECAST_ERROR] = self.forecast_errors
            return place | self._null_for_stand_ins(found) | self._diagnostics(tau)

    def _null_for_stand_ins(self, found: dict[str, Array]) -> dict[str, Array]:
        """Remove from some columns what the theory said of the stand-ins."""
        is_stand_in = self.fits.is_unpredicted[self.points.fit]
        if not is_stand_in.any():
            return found
        kept = {}
        for name, values in found.items():
            null: Any = None if values.dtype == object else np.nan
            kept[name] = np.where(is_stand_in, null, values)
        return kept

    def _diagnostics(self, tau: Array) -> dict[str, Array]:
        """Return the paper's other results, which are null at a point that it does not cover."""
        if not self.case.diagnostics.groups:
            return {}
        rows = self.points.fit
        is_covered = self.setting.has_papers_theory & self.fits.is_given_ridge[rows]
        found = self.case.diagnostics.columns(self.setting.problem, self.ridge[rows], tau)
        return {name: np.where(is_covered, values, np.nan) for name, values in found.items()}

    def finite_n_columns(self, design: Design) -> dict[str, Array]:
        """Return the columns that depend on the design: what is known of the trials in advance."""
        found = self._finite_n(design).columns
        at_points = (self.points.tau, self.points.fit)
        kept = self._null_for_stand_ins({name: values[at_points] for name, values in found.items()})

        # A chosen λ is now and then far too small, whether or not the theory knows the best one.
        lacks_best = self.fits.lacks_best_penalty[self.points.fit]
        for quantity in self.case.quantities:
            name = columns.of(quantity.name, "trials_needed")
            if name in kept:
                kept[name] = np.where(lacks_best, VALIDATED_TRIALS, kept[name])
        return kept

    def _finite_n(self, design: Design) -> FiniteN:
        """Return the finite-n theory under a design, which the tables and the engines share."""
        if design not in self._finite_n_by_design:
            self._finite_n_by_design[design] = finite_n(
                self.case,
                self.setting.with_design(design).problem,
                self.theory,
                self.ridge,
                list(self.tau_at_fits),
                self.fits.plain_ridge(self.setting),
                self.fits.tunings,
            )
        return self._finite_n_by_design[design]

    @cached_property
    def _finite_n_by_design(self) -> dict[Design, FiniteN]:
        return {}

    def request(self, design: Design) -> Request:
        """Ask for a simulation of every fit."""
        case = self.case
        return Request(
            self.setting.with_design(design),
            case.quantities,
            self.fits,
            self.theory,
            self.ridge,
            self._finite_n(design).spreads,
            case.seed,
            every_column=case.tail == "drawn",
            needs_variance=self._needs_variance,
        )

    @property
    def _needs_variance(self) -> bool:
        """Where the variance is cheap it is always found, so that saved work serves any τ."""
        return not self.setting.variance_is_costly or bool(self.tau_at_fits.any())

    def name_of(self, rows: Indices) -> str:
        """Return a digest of the model and of some of its fits."""
        spectrum, signal, test, features, *other_counts = self.sized
        model: list[Any] = [spectrum.identity, spectrum.rank, signal.identity, features]
        model.append(fingerprint.of_model(signal, self.setting.population))
        if any(other_counts):
            model += other_counts
        if test:
            model += [test.identity, fingerprint.of_code(test)]

        used, method_at = np.unique(self.points.method_of_fits[rows], return_inverse=True)
        methods = [self.points.methods[number].name for number in used]
        return digest(model, self._needs_variance, self.fits.n[rows], method_at, methods)

    def optima_at_zero(self) -> list[tuple[Array, float]]:
        """List the n, with their τ, where `optimal` is 0 and a negative λ might do better."""
        problem = self.setting.problem
        if Optimal() not in self.case.penalties or problem.sampling.pool < np.inf:
            return []

        points = self.points
        n = self.fits.n[points.fit]
        tau = self.tau_at_fits[points.tau, points.fit]
        is_optimal = points.rule == self.case.penalties.index(Optimal())
        is_ridge = np.array([kind.is_always_ridge for kind in self.case.estimators])
        is_optimal &= is_ridge[points.estimator]
        stopped = is_optimal & (self.fits.lam[points.fit] == 0) & (n < problem.spectrum.rank)
        levels = np.unique(tau[stopped]).tolist()
        return [(np.unique(n[stopped & (tau == level)]), level) for level in levels]


def resolve_fits(case: Case, setting: Setting, points: Points) -> Fits:
    """Work out the λ and the estimator of each method at each sample size."""
    return Fits.stacked(
        [_resolve(case, setting, method, points.sizes) for method in points.methods]
    )


def _resolve(case: Case, setting: Setting, method: Method, n: Array) -> Fits:
    """Turn a rule for λ and an estimator's parameters into numbers, at each n."""
    problem = setting.problem
    rule, estimator, given_tau = method
    tau = values_at(case, "tau", given_tau, n)
    if isinstance(estimator, Regressor):
        return _of_regressor(case, method, n, tau)
    with case.origins[rule].blamed():
        lam = rule.penalties(problem, estimator, n, tau)
    with case.origins[estimator].blamed():
        estimators = best_penalty.estimators(problem, estimator, n, lam, tau)
        if estimator.has_optimal_parameter:
            lam = rule.revised(problem, estimators, n, lam, tau)

    is_ridge = np.full(len(n), True)
    if not estimator.is_always_ridge:  # Otherwise a large grid need not ask at every point.
        pairs = zip(estimators, lam.tolist(), strict=True)
        is_ridge[:] = [each.checked_is_ridge(at) for each, at in pairs]
    return Fits(n, lam, estimators, is_ridge, rule.tunings(tau), tau)


def _of_regressor(case: Case, method: Method, n: Array, tau: Array) -> Fits:
    """No λ reaches a regressor. Its rows show one that the config gave, and otherwise NaN."""
    rule = method.rule
    with case.origins[rule].blamed():
        lam = rule.at(n) if isinstance(rule, InSampleSize) else np.full_like(n, np.nan)
    with case.origins[method.estimator].blamed():
        estimators = objects([method.estimator.sized(size) for size in n.tolist()])
    return Fits(n, lam, estimators, np.full(len(n), False), np.full(len(n), None), tau)


def _predicted(quantity: Quantity, theory: Prediction, tau: Array) -> Array:
    """Return a quantity's theory, and refuse a τ that takes it outside the range of float64."""
    terms = quantity.predict(theory)
    values = terms.at(tau)
    is_zero = terms.at(np.sign(tau)) == 0
    is_valid = representable(values) | is_zero | np.isinf(theory.variance) | terms.is_unknown
    require(
        is_valid, f"the {quantity.name} for τ = {tau[is_valid.argmin()]:g}", theory.n, theory.lam
    )
    return values
