"""One design a trial, drawn with its tail matched and solved at every (n, λ) that shares it."""

from dataclasses import replace

import numpy as np

from ridgesim.engines.base import MOST_DRAWN, Engine, Request, Unable
from ridgesim.engines.footprint import dense_footprint, needs_rows, solving_seconds
from ridgesim.errors import InputError
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Values
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, objects
from ridgesim.quantities.base import measure
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.search import Goal, reduce
from ridgesim.sampler.seeds import stream
from ridgesim.sampler.wide import SPARE_COLUMNS, sampler_for
from ridgesim.solver.fit import ridge_fits
from ridgesim.solver.square import is_near_peak
from ridgesim.theory import general
from ridgesim.values import show

LONGEST_SIDE = 3e5
"""A matrix with a longer side is past any machine, so it is refused before it is planned."""
PATH_POINTS, PATH_MARGIN = 12, 10
LEAST_MATRICES = 4
COLUMNS_A_ROW = 1.2
"""A matched tail costs about as much as so many columns."""


class Dense(Engine):
    name = "dense"

    def __init__(self, request: Request) -> None:
        problem, theory = request.problem, request.theory
        self.quantities = request.quantities
        reduction, tail_error = matched_tail(
            replace(request, every_column=True) if _is_at_peak(request) else request
        )
        points, self.positions = np.unique([theory.n, theory.lam], axis=1, return_inverse=True)
        self.n, self.lam = points[0].astype(np.intp), points[1]
        self.sampler = sampler_for(problem, self.n, reduction, needs_rows(request))
        self.stream = stream(request.seed, problem.spectrum, problem.design, self.n[-1])
        self.footprint = dense_footprint(request, self.sampler, self.n, self.lam)
        drawn = np.full(len(theory.n), reduction.columns)
        self.columns = {"columns_drawn": drawn, "tail_error": tail_error}

    def run(self, trials: range) -> Values:
        draws = self.sampler.draws(self.stream, trials)
        found = measure(self.quantities, ridge_fits(draws, self.n, self.lam))
        return {name: terms[:, self.positions.ravel()] for name, terms in found.items()}


def _is_at_peak(request: Request) -> bool:
    """Whether the square route has a point, for which it needs every column."""
    n, d = request.theory.n[request.theory.lam == 0], request.problem.spectrum.rank
    return bool(is_near_peak(d, n).any() and d <= request.theory.n.max() + SPARE_COLUMNS)


def matched_tail(request: Request) -> tuple[Reduction, Array]:
    """What to draw, and the error of that at each point. Too large a problem is refused."""
    problem, theory = request.problem, request.theory
    d, largest = problem.spectrum.rank, float(theory.n.max())
    ridge = general.nearest_ridge(problem, theory)
    every_column = request.every_column or problem.design.kurtosis is None
    if every_column and d > MOST_DRAWN:
        cause = "tail: drawn" if request.every_column else problem.design.label
        raise InputError(f"{cause} draws every column, and cannot at d = {show(d)}")
    every_column = every_column or problem.real_labels or problem.has_test_matrix
    side = max(min(largest, d) if every_column else ridge.df1.max(), min(problem.features or 0, d))
    if side > LONGEST_SIDE:
        raise Unable(f"needs over {LEAST_MATRICES * 8e-9 * side * side:,.0f} GB to simulate")
    if largest > MOST_DRAWN:
        raise Unable("is too large to simulate")
    if every_column:
        return Reduction(int(d)), np.zeros_like(theory.n)
    n, lam = _watched(request)
    if len(n):
        more = request.estimators
        more = None if more is None else np.append(more, objects([Ridge()] * len(n)))
        theory = general.predict(problem, np.append(theory.n, n), np.append(theory.lam, lam), more)
        ridge = general.nearest_ridge(problem, theory)
    reduction, errors = reduce(
        problem, problem.features or largest, Goal(theory, ridge), request.predicted
    )
    errors, along_paths = np.split(errors, [len(request.theory.n)])
    for k in np.flatnonzero([] if request.tunings is None else request.tunings.astype(bool)):
        errors[k] = along_paths[n == theory.n[k]].max(initial=errors[k])
    return reduction, errors


def _watched(request: Request) -> tuple[Array, Array]:
    """More points at which the theory must be kept: all along λ, where a trial may choose any."""
    problem, theory = request.problem, request.theory
    n = np.concatenate([q.watched_sizes(problem, theory.n) for q in request.quantities])
    n = np.append(n, theory.n[np.isinf(theory.variance)] + 1)  # At a peak, keep what is beside it.
    if request.tunings is None:
        return n, 0 * n
    tuned = np.unique(theory.n[request.tunings.astype(bool) & (theory.n < problem.spectrum.rank)])
    ends = (
        problem.spectrum.at(tuned) / PATH_MARGIN,
        problem.spectrum.at(1) * PATH_MARGIN + 0 * tuned,
    )
    paths = np.vstack([0 * tuned, np.geomspace(*ends, PATH_POINTS)])
    return np.append(n, np.tile(tuned, len(paths))), np.append(0 * n, paths)


def rough_seconds(problem: Problem, n: Array, lam: Array) -> float:
    """About what a trial at these points would take, without planning it."""
    if not len(n):
        return 0.0
    d, design, largest = problem.spectrum.rank, problem.design, min(n.max(), MOST_DRAWN)
    if d > largest:
        seconds = cost.columns(largest, min(d, COLUMNS_A_ROW * largest), design.nanoseconds)
    else:
        by_bartlett = design.gaussian and not design.scales_rows
        seconds = cost.columns(d, d if by_bartlett else largest, design.nanoseconds, products=1)
    sizes = np.minimum(n, largest).astype(np.intp)
    return seconds + solving_seconds(sizes, lam, n >= d, int(min(d, largest)), spikes=0)
