"""The time at which gradient flow has the least predicted risk."""

import math

import numpy as np

from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, objects
from ridgesim.numerics.search import global_minimum
from ridgesim.theory import edge, general
from ridgesim.theory.mixtures import Mixtures
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.optimal import SAME_RISK, penalties_to_try

LOG_TIME_STEP = 0.5
"""The search's grid has this step in log t, which shows each dip of the risk."""
CONVERGED = 40
"""After this many times 1/(edge + λ), the flow has become ridge."""
TIMES_AT_ONCE = 40
"""The search moves on by so many steps, until the variance alone is too large."""
SLOWEST_RATE = 1e-280
"""Where the edge is too small for float64, the search ends at a time of 1 over this."""


def best_times(problem: Problem, flow: GradientFlow, n: Array, lam: Array, tau: Array) -> Array:
    """Return the best time at each point. It is infinite if the risk falls for ever."""
    model = TheoryModel.of(problem)
    times = np.empty_like(n)
    has_edge = edge.is_representable(model, n)
    for chosen, depth in ((has_edge, 0.0), (~has_edge, SLOWEST_RATE)):
        if chosen.any():
            shared = Mixtures(model, n[chosen], depth)
            points = np.transpose([n, lam, tau])[chosen].tolist()
            times[chosen] = [_best_time(problem, shared, flow, *point) for point in points]
    return times


def _best_time(
    problem: Problem, shared: Mixtures, flow: GradientFlow, n: float, lam: float, tau: float
) -> float:
    """Search a grid in log t, from before the flow starts to learn until it has become ridge."""
    sampling = problem.sampling
    lower_edge = shared.supports[n].edge
    edge.require_above_edge(np.array([n]), np.array([lam]), np.array([lower_edge]))

    def bias_and_variance(log_times: Array) -> Array:
        """Return B and V/τ² in two rows, with a column for each time."""
        flows = objects([flow.until(time) for time in np.exp(log_times).tolist()])
        points = shared.points(np.full_like(log_times, n), np.full_like(log_times, lam), flows)
        return np.transpose([point.rough_risk() for point in points])

    known: dict[float, Array] = {}

    def remembered(log_times: Array) -> Array:
        """Return the same, without working out any time twice."""
        new = [time for time in log_times.tolist() if time not in known]
        if new:
            known.update(zip(new, bias_and_variance(np.array(new)).T, strict=True))
        return np.transpose([known[time] for time in log_times.tolist()])

    def risk(log_times: Array) -> Array:
        bias, variance = remembered(log_times)
        return bias + tau**2 * variance

    rates = penalties_to_try(problem, n, tau)
    fastest = max(rates[-1], CONVERGED * lam)
    slowest = max((lower_edge + lam or rates[1]) / CONVERGED, shared.depth)
    log_times = np.arange(-math.log(fastest), -math.log(slowest), LOG_TIME_STEP)

    # The error from the noise, and from the unexplained part that acts like it, only grows with
    # time. Once it exceeds an earlier risk, no later time is better.
    noise = tau**2 + sampling.unexplained / sampling.outputs
    least = math.inf
    for start in range(0, len(log_times), TIMES_AT_ONCE):
        stop = start + TIMES_AT_ONCE
        bias, variance = remembered(log_times[start:stop])
        least = np.fmin.reduce(bias + tau**2 * variance, initial=least)
        if noise * variance[-1] > least * (1 + SAME_RISK):
            return math.exp(global_minimum(risk, log_times[:stop]))

    best = global_minimum(risk, log_times)
    [least] = risk(np.array([best]))
    for_ever = objects([flow.until(math.inf)])
    converged = general.predict(problem, np.array([n]), np.array([lam]), for_ever)
    [limit] = converged.excess_risk.at(tau)
    return math.inf if limit <= least * (1 + SAME_RISK) else math.exp(best)
