"""The theory of any problem and estimator: which of the others applies."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, first
from ridgesim.theory import edge, features, filters, held_out, intercept, risk, shift
from ridgesim.theory.risk import Prediction
from ridgesim.values import show


def predict(
    problem: Problem, n: Array, lam: Array, estimators: NDArray[Any] | None = None
) -> Prediction:
    """At each point (n[k], lam[k], estimators[k]). Without `estimators` all are ridge."""
    if problem.held_out:
        return held_out.predict(problem, n, lam)
    if problem.features:
        return features.predict(problem, n, lam)
    if problem.shift:
        return shift.predict(problem, ridge(problem, n, lam))
    pairs = [] if estimators is None else zip(estimators, lam.tolist(), strict=True)
    is_ridge = np.array([estimator.is_ridge(own) for estimator, own in pairs], bool)
    if estimators is None or is_ridge.all():
        found = ridge(problem, n, lam)
    else:
        stand_in = np.where(is_ridge, lam, problem.spectrum.at(1))
        found = filters.predict(problem, ridge(problem, n, stand_in), lam, estimators)
    return _with_labels(problem, found) if problem.real_labels else found


def ridge(problem: Problem, n: Array, lam: Array) -> Prediction:
    """For λ of either sign."""
    free = intercept.free_rows(problem.sampling, n)
    scaled = lam * (n / free)
    found = risk.predict(problem, free, np.maximum(scaled, 0))
    if len(negative := np.flatnonzero(lam < 0)):
        traces = edge.traces_to_edge(problem, free)
        edges = edge.lower_edge(problem.spectrum, traces, free[negative]) * (free / n)[negative]
        edge.require_above_edge(n[negative], lam[negative], edges)
        below = edge.below_zero(traces, found[negative], scaled[negative])
        for name, values in below.arrays.items():
            found.arrays[name][negative] = values
        found = replace(found, traces=lambda: traces)
    return intercept.restored(found, problem.sampling, n, lam)


def _with_labels(problem: Problem, found: Prediction) -> Prediction:
    """What the features cannot explain acts as noise, and is part of the test error itself."""
    bias = (
        found.bias + problem.unexplained * (1 + found.variance)
        if problem.unexplained
        else found.bias
    )
    outputs = problem.outputs
    return replace(found, bias=bias, variance=outputs * found.variance, outputs=outputs)


def nearest_ridge(problem: Problem, theory: Prediction) -> Prediction:
    """Plain ridge at points that stand for those of `theory`."""
    if type(theory) is Prediction and problem.is_plain and theory.lam.min() >= 0:
        return theory
    n, lam = theory.nearest_ridge
    free = n - problem.sampling.intercepts
    return risk.predict(problem, free, lam * (n / free))


def require_resolved(problem: Problem, nearest: Prediction) -> None:
    least = risk.ABOVE_RESOLUTION * problem.spectrum.resolution
    if (k := first(nearest.lam_star < least)) is not None:
        raise InputError(
            f"at n = {show(nearest.n[k])} and λ = {nearest.lam[k]:g} the result depends on "
            f"eigenvalues of {problem.spectrum.label} that rounding has lost: "
            f"raise λ to {1.5 * least:.1g}, or lower n",
            "lambda",
        )
