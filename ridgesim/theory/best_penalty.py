"""The λ, or the stopping time, at which any estimator's predicted risk is least."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator
from ridgesim.estimators.from_filter import NotFinite
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.problem import Problem, has_papers_formulas
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import HUGE, Array, objects
from ridgesim.numerics.search import global_minimum, minimum_on_half_line
from ridgesim.theory import edge, general, risk
from ridgesim.theory.gaps import Searched
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.optimal import SAME_RISK, optimal_penalty, penalties_to_try
from ridgesim.theory.stopping_time import best_times

RIDGE = Ridge()
SIGNED_SHARES = np.expm1(np.arange(-68, 1) / 4)
"""Multiples of the edge from just above −1 to 0. The risk is infinite at −1."""
ROUGH_SHARES = SIGNED_SHARES[-16:]
"""These are enough to say whether a negative λ would help."""
STILL_FALLING = 1e-6
"""A risk that changes by less than this share as λ doubles is as good as the least."""
SHOWN_GAIN = 1e-3
"""A negative λ is worth a word if it lowers the risk by this share."""

Objective = Callable[[risk.Prediction], Terms]
"""The predicted quantity that is minimised."""


def predicted_risk(theory: risk.Prediction) -> Terms:
    """Return the usual objective."""
    return theory.excess_risk


def edges(problem: Problem, n: Array) -> Array:
    """Return the predicted smallest non-zero eigenvalue of XXᵀ/n, at each n."""
    model = TheoryModel.of(problem)
    return edge.lower_edge(model, edge.traces_to_edge(model, n), n)


def best_penalties(
    problem: Problem,
    n: Array,
    tau: float,
    estimator: Estimator = RIDGE,
    objective: Objective = predicted_risk,
) -> Array:
    """Return the λ ≥ 0 with the least predicted risk at each n, or a huge one if β̂ = 0 is best.

    It is NaN where the best may be among the λ that have no theory.
    """
    best = np.full_like(n, np.nan)
    model = TheoryModel.of(problem)
    is_plain_ridge = has_papers_formulas(model.sampling, model.test) and estimator.is_always_ridge
    if is_plain_ridge and objective is predicted_risk:
        best = optimal_penalty(problem, n, tau)
        if problem.spectrum.resolution:
            best[~general.is_resolved(problem, risk.predict(problem, n, best))] = np.nan
    for k in np.flatnonzero(np.isnan(best)):
        best[k] = _Risk(problem, estimator, tau, objective).best_penalty(n[k])
    return best


def best_signed_penalties(
    problem: Problem, n: Array, tau: float, estimator: Estimator = RIDGE
) -> Array:
    """Return the λ above −edge with the least predicted risk at each n.

    It is NaN where the best may be among the λ that have no theory.
    """
    best = best_penalties(problem, n, tau, estimator)
    model = TheoryModel.of(problem)
    traces = edge.traces_to_edge(model, n)
    lower_edges = edge.lower_edge(model, traces, n)
    _, rise = edge.ridgeless_rise(model, traces, n)
    for k in np.flatnonzero((lower_edges > 0) & ~np.isnan(best)):
        predicted = _Risk(problem, estimator, tau)
        curve = predicted.along(n[k])
        is_clear = (1 + SIGNED_SHARES) * rise[k] > 10 * edge.LEAST_CLEARANCE
        if is_clear.sum() > 1:
            below = global_minimum(curve, lower_edges[k] * SIGNED_SHARES[is_clear])
            risk_below, risk_above = curve(np.array([below, best[k]]))
            if risk_below < risk_above:
                best[k] = below
            if predicted.searched.may_hide_minimum(best[k]):
                best[k] = np.nan
    return best


def gains_below_zero(problem: Problem, n: Array, tau: float, estimator: Estimator = RIDGE) -> Array:
    """Return about the share by which a negative λ would lower the risk at λ = 0, or else 0."""
    lam = np.outer(edges(problem, n), ROUGH_SHARES) + 0.0  # Adding 0 turns −0 into 0.
    sizes = np.repeat(n, len(ROUGH_SHARES))
    risks = _Risk(problem, estimator, tau).at(sizes, lam.ravel()).reshape(lam.shape)
    with np.errstate(invalid="ignore"):
        gains = 1 - np.fmin.reduce(risks, axis=1) / risks[:, -1]
    return np.where(gains > SHOWN_GAIN, gains, 0)


def estimators(
    problem: Problem, estimator: Estimator, n: Array, lam: Array, tau: Array
) -> NDArray[Any]:
    """Return the estimator at each point, with numbers for its parameters."""
    if isinstance(estimator, GradientFlow) and estimator.has_optimal_parameter:
        times = best_times(problem, estimator, n, lam, tau)
        return objects([estimator.until(time) for time in times.tolist()])
    if not estimator.formulas:
        return objects([estimator]).repeat(len(n))
    return objects([estimator.sized(size) for size in n.tolist()])


class _Risk:
    """An estimator's predicted risk at one τ, or some other `objective` in its place."""

    def __init__(
        self,
        problem: Problem,
        estimator: Estimator,
        tau: float,
        objective: Objective = predicted_risk,
    ) -> None:
        """Read the model once, for all the λ that a search will try."""
        self.problem = problem
        self.model = TheoryModel.of(problem)
        self.estimator = estimator
        self.tau = tau
        self.objective = objective
        self.searched = Searched()
        """The risks so far, if all are at one n. A λ that cannot be used is not among them."""

    def at(self, n: Array, lam: Array) -> Array:
        """Return the risk at each point.

        It is NaN where it depends on eigenvalues that rounding has lost, and where an estimator
        other than ridge cannot be used, as when descent diverges.
        """
        if self.estimator.is_always_ridge:
            return self._resolved(general.predict_model(self.model, n, lam))
        try:
            sized = estimators(self.problem, self.estimator, n, lam, np.full_like(n, self.tau))
            return self._resolved(general.predict_model(self.model, n, lam, sized))
        except InputError as error:
            if len(n) == 1:
                if isinstance(error, NotFinite):  # It may only overflow, at a λ that is good.
                    self.searched.add(lam, np.array([np.nan]))
                return np.array([np.nan])
            halves = np.array_split(np.arange(len(n)), 2)
            return np.concatenate([self.at(n[half], lam[half]) for half in halves])

    def _resolved(self, theory: risk.Prediction) -> Array:
        risks = self.objective(theory).at(self.tau)
        is_resolved = np.full(len(risks), True)
        if self.problem.spectrum.resolution:
            nearest = general.nearest_ridge(self.problem, theory)
            is_resolved = general.is_resolved(self.problem, nearest)
        self.searched.add(theory.lam[is_resolved], risks[is_resolved])
        return np.where(is_resolved, risks, np.nan)

    def along(self, n: float) -> Callable[[Array], Array]:
        """Return the risk at one n, as a function of λ."""
        return lambda lam: self.at(np.full_like(lam, n), lam)

    def best_penalty(self, n: float) -> float:
        """Return the best λ ≥ 0, and refuse one that is best only among those that are resolved."""
        spectrum = self.problem.spectrum
        grid = penalties_to_try(self.problem, n, self.tau)
        curve = self.along(n)
        best = minimum_on_half_line(curve, grid, largest=HUGE / n)
        if self.searched.may_hide_minimum(best):
            return np.nan
        if not (best and spectrum.resolution):
            return best

        below, least, above = curve(best * np.array([0.999, 1, 2]))
        is_minimum = below >= least * (1 - SAME_RISK)
        if not is_minimum and above > least * (1 + STILL_FALLING):
            raise InputError(
                f"at n = {show(n)} the risk still falls at λ = {best:.2g}, below which it "
                f"depends on eigenvalues of {spectrum.label} that rounding has lost: "
                "list the values of λ instead"
            )
        return best
