"""From a rule for λ, and an estimator that may have an optimal time, to the numbers at each n."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.estimators.base import Estimator
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.model.penalties import Edge, Fixed, Optimal, OptimalSigned, Penalty
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, objects
from ridgesim.numerics.search import global_minimum
from ridgesim.theory import edge, general
from ridgesim.theory.filters import Filters
from ridgesim.theory.optimal import optimal_penalty, penalties_to_try
from ridgesim.theory.risk import Prediction

SIGNED_SHARES = np.expm1(np.arange(-48, 1) / 4)
"""Multiples of the edge from just above −1 to 0. The risk is infinite at −1."""
LOG_TIME_STEP, CONVERGED = 0.5, 40
"""After this many times 1/(edge + λ), the flow has become ridge."""
SHOWN_GAIN = 1e-3
"""A negative λ is worth a word if it lowers the risk by this share."""


def edges(problem: Problem, n: Array) -> Array:
    return edge.lower_edge(problem.spectrum, edge.traces_to_edge(problem, n), n)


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
        best = np.array(
            [_least(problem, size, tau, penalties_to_try(problem, size, tau)) for size in n]
        )
    return _or_negative(problem, n, tau, best) if isinstance(rule, OptimalSigned) else best


def _risk(theory: Prediction, tau: float) -> Array:
    return theory.bias + (tau**2 * theory.variance if tau else 0)


def _risk_along(problem: Problem, n: float, tau: float) -> Callable[[Array], Array]:
    return lambda lam: _risk(general.predict(problem, np.full_like(lam, n), lam), tau)


def _least(problem: Problem, n: float, tau: float, grid: Array) -> float:
    return global_minimum(_risk_along(problem, n, tau), grid)


def _or_negative(problem: Problem, n: Array, tau: float, best: Array) -> Array:
    """The better of each `best` λ ≥ 0 and the best below 0."""
    below, room = 0 * n, general.predict(problem, n, 0 * n).slack / n
    for k, own in enumerate(edges(problem, n)):
        shares = SIGNED_SHARES[(1 + SIGNED_SHARES) * room[k] > 10 * edge.LEAST_CLEARANCE]
        below[k] = _least(problem, n[k], tau, own * shares) if len(shares) > 1 else 0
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
        filters, points = (
            Filters(problem, n, 0),
            zip(n.tolist(), lam.tolist(), tau.tolist(), strict=True),
        )
        return objects([GradientFlow(_best_time(filters, *point)) for point in points])
    if not estimator.formulas:
        return objects([estimator]).repeat(len(n))
    return objects([estimator.sized(size) for size in n.tolist()])


def _best_time(filters: Filters, n: float, lam: float, tau: float) -> float:
    """The risk can have several minima. If it falls for ever, the time is infinite."""
    problem, rates = filters.problem, penalties_to_try(filters.problem, n, tau)
    edge.require_above_edge(np.array([n]), np.array([lam]), np.array([filters.supports[n].edge]))
    slowest = (filters.supports[n].edge + lam or rates[1]) / CONVERGED
    logs = np.arange(-math.log(max(rates[-1], CONVERGED * lam)), -math.log(slowest), LOG_TIME_STEP)
    noise = problem.outputs * tau**2 + problem.unexplained

    def risks(logs: Array) -> Array:
        flows = objects([GradientFlow(time) for time in np.exp(logs).tolist()])
        with np.errstate(all="ignore"):
            solved = filters.solve(np.full_like(logs, n), np.full_like(logs, lam), flows)
            return np.array([filters.rough(each, n) for each in solved]) @ [noise, 1]

    best = global_minimum(risks, logs)
    limit = general.ridge(problem, np.array([n]), np.array([lam]))
    never_stops = _risk(limit, noise**0.5)[0] <= risks(np.array([best]))[0] * (1 + 1e-9)
    return math.inf if never_stops else math.exp(best)
