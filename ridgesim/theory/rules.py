"""From a rule for λ, and an estimator that may have an optimal time, to the numbers at each n."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.model.penalties import Edge, Fixed, Optimal, OptimalSigned, Penalty
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import HUGE, Array, objects
from ridgesim.numerics.search import global_minimum, minimum_on_half_line
from ridgesim.theory import edge, general, intercept
from ridgesim.theory.filters import Filters
from ridgesim.theory.optimal import optimal_penalty, penalties_to_try
from ridgesim.theory.risk import ABOVE_RESOLUTION, Prediction
from ridgesim.values import show

SIGNED_SHARES = np.expm1(np.arange(-68, 1) / 4)
"""Multiples of the edge from just above −1 to 0. The risk is infinite at −1."""
LOG_TIME_STEP, CONVERGED = 0.5, 40
"""After this many times 1/(edge + λ), the flow has become ridge."""
TIMES_AT_ONCE = 40
"""The search for a time moves on by so many steps, until the variance alone is too large."""
SLOWEST_RATE = 1e-280
"""Where the edge is too small for float64, the search for a time ends at 1 over this."""
STILL_FALLING = 1e-6
"""A risk that changes by less than this share as λ doubles is as good as the least."""
SAME_RISK = 1e-9
"""The theory is not accurate enough to tell risks apart that are within this share."""
SHOWN_GAIN = 1e-3
"""A negative λ is worth a word if it lowers the risk by this share."""


def edges(problem: Problem, n: Array) -> Array:
    free = intercept.free_rows(problem.sampling, n)
    return edge.lower_edge(problem.spectrum, edge.traces_to_edge(problem, free), free) * (free / n)


def penalties(problem: Problem, rule: Penalty, n: Array, tau: Array) -> Array:
    """λ at each n, which has its own τ."""
    if rule.formulas and not isinstance(rule, Fixed):
        own = (penalties(problem, rule.sized(n[k]), n[[k]], tau[[k]]) for k in range(len(n)))
        return np.concatenate(list(own))
    if isinstance(rule, Edge):
        return rule.edge * edges(problem, n) + 0.0
    if not isinstance(rule, Optimal):
        return rule.at(n, problem.spectrum)
    lam = np.empty_like(n)
    for level in np.unique(tau).tolist():
        lam[tau == level] = _optimal(problem, rule, n[tau == level], level)
    return lam


def _optimal(problem: Problem, rule: Optimal, n: Array, tau: float) -> Array:
    if problem.is_plain:
        best = optimal_penalty(problem, n, tau)
    else:
        best = np.array([_best_penalty(problem, size, tau) for size in n])
    return _or_negative(problem, n, tau, best) if isinstance(rule, OptimalSigned) else best


def _risk(theory: Prediction, tau: float) -> Array:
    return theory.bias + (tau**2 * theory.variance if tau else 0)


def _risk_along(problem: Problem, n: float, tau: float) -> Callable[[Array], Array]:
    """Return the predicted risk as a function of λ.

    It is NaN where it would depend on eigenvalues that rounding has lost.
    """
    least_lam_star = ABOVE_RESOLUTION * problem.spectrum.resolution

    def risk(lam: Array) -> Array:
        theory = general.predict(problem, np.full_like(lam, n), lam)
        if not least_lam_star:
            return _risk(theory, tau)
        is_resolved = general.nearest_ridge(problem, theory).lam_star >= least_lam_star
        return np.where(is_resolved, _risk(theory, tau), np.nan)

    return risk


def _best_penalty(problem: Problem, n: float, tau: float) -> float:
    """Return the λ ≥ 0 with the least predicted risk, or a huge one if β̂ = 0 is best."""
    risk = _risk_along(problem, n, tau)
    best = minimum_on_half_line(risk, penalties_to_try(problem, n, tau), largest=HUGE / n)
    if best and problem.spectrum.resolution:
        below, least, above = risk(best * np.array([0.999, 1, 2]))
        if not below >= least * (1 - SAME_RISK) and above > least * (1 + STILL_FALLING):
            raise InputError(
                f"at n = {show(n)} the risk still falls at λ = {best:.2g}, below which it depends "
                f"on eigenvalues of {problem.spectrum.label} that rounding has lost: "
                "list the values of λ instead"
            )
    return best


def _or_negative(problem: Problem, n: Array, tau: float, best: Array) -> Array:
    """The better of each `best` λ ≥ 0 and the best below 0."""
    below, room = 0 * n, general.predict(problem, n, 0 * n).slack / n
    for k, own in enumerate(edges(problem, n)):
        shares = SIGNED_SHARES[(1 + SIGNED_SHARES) * room[k] > 10 * edge.LEAST_CLEARANCE]
        if len(shares) > 1:
            below[k] = global_minimum(_risk_along(problem, n[k], tau), own * shares)
    risks = [_risk(general.predict(problem, n, lam), tau) for lam in (below, best)]
    return np.where(risks[0] < risks[1], below, best)


def gains_below_zero(problem: Problem, n: Array, tau: float) -> Array:
    """By what share a negative λ would lower the ridgeless risk, roughly, or 0 if hardly at all."""
    lam = np.outer(edges(problem, n), SIGNED_SHARES[-16:])
    risks = _risk(
        general.predict(problem, np.repeat(n, lam.shape[1]), lam.ravel() + 0.0), tau
    ).reshape(lam.shape)
    gains = 1 - risks.min(axis=1) / risks[:, -1]
    return np.where(gains > SHOWN_GAIN, gains, 0)


def has_optimal_time(estimator: Estimator) -> bool:
    return isinstance(estimator, GradientFlow) and estimator.time == "optimal"


def estimators(
    problem: Problem, estimator: Estimator, n: Array, lam: Array, tau: Array
) -> NDArray[Any]:
    """The estimator at each point, with numbers for its parameters."""
    if has_optimal_time(estimator):
        times = np.empty_like(n)
        has_edge = edge.is_representable(problem.spectrum, intercept.free_rows(problem.sampling, n))
        for chosen, least_penalty in ((has_edge, 0.0), (~has_edge, SLOWEST_RATE)):
            if chosen.any():
                filters = Filters(problem, n[chosen], least_penalty)
                points = np.transpose([n, lam, tau])[chosen].tolist()
                times[chosen] = [_best_time(filters, *point) for point in points]
        return objects([GradientFlow(time) for time in times.tolist()])
    if not estimator.formulas:
        return objects([estimator]).repeat(len(n))
    return objects([estimator.sized(size) for size in n.tolist()])


def _best_time(filters: Filters, n: float, lam: float, tau: float) -> float:
    """Return the time with the least predicted risk, which is infinite if that falls for ever."""
    problem = filters.problem
    lower_edge = filters.supports[n].edge
    edge.require_above_edge(np.array([n]), np.array([lam]), np.array([lower_edge]))
    noise = problem.outputs * tau**2 + problem.unexplained

    def variance_and_bias(log_times: Array) -> Array:
        """Return V and B in two rows, with a column for each time."""
        flows = objects([GradientFlow(time) for time in np.exp(log_times).tolist()])
        with np.errstate(all="ignore"):
            solved = filters.solve(np.full_like(log_times, n), np.full_like(log_times, lam), flows)
            return np.transpose([filters.rough(each, n) for each in solved]) * [[noise], [1]]

    def risk(log_times: Array) -> Array:
        return variance_and_bias(log_times).sum(axis=0)

    rates = penalties_to_try(problem, n, tau)
    fastest = max(rates[-1], CONVERGED * lam)
    slowest = max((lower_edge + lam or rates[1]) / CONVERGED, filters.least_penalty)
    log_times = np.arange(-math.log(fastest), -math.log(slowest), LOG_TIME_STEP)

    # The variance only grows with time. Once it exceeds an earlier risk, no later time is better.
    least = math.inf
    for start in range(0, len(log_times), TIMES_AT_ONCE):
        stop = start + TIMES_AT_ONCE
        variance, bias = variance_and_bias(log_times[start:stop])
        least = np.fmin.reduce(variance + bias, initial=least)
        if variance[-1] > least * (1 + SAME_RISK):
            return math.exp(global_minimum(risk, log_times[:stop]))

    best = global_minimum(risk, log_times)
    [limit] = _risk(general.ridge(problem, np.array([n]), np.array([lam])), noise**0.5)
    [least] = risk(np.array([best]))
    return math.inf if limit <= least * (1 + SAME_RISK) else math.exp(best)
