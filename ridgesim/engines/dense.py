"""One design a trial, drawn with its tail matched and solved at every (n, λ) that shares it."""

import numpy as np

from ridgesim.engines.base import MOST_DRAWN, Engine, Request, Unable
from ridgesim.engines.footprint import dense_footprint, needs_rows, solving_seconds
from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Values
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import measure
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.search import reduce
from ridgesim.sampler.seeds import stream
from ridgesim.sampler.wide import WideSampler, is_wide
from ridgesim.theory.risk import predict
from ridgesim.values import show

LONGEST_SIDE = 3e5
"""A matrix with a longer side is past any machine, so it is refused before it is planned."""
LEAST_MATRICES = 4
COLUMNS_A_ROW = 1.2
"""A matched tail costs about as much as so many columns."""


class Dense(Engine):
    name = "dense"

    def __init__(self, request: Request) -> None:
        problem, theory = request.problem, request.theory
        self.estimator, self.quantities = request.estimator, request.quantities
        reduction, tail_error = matched_tail(request)
        points, self.positions = np.unique([theory.n, theory.lam], axis=1, return_inverse=True)
        self.n, self.lam = points[0].astype(np.intp), points[1]
        self.sampler: Sampler
        if is_wide(problem, self.n[-1], reduction):
            self.sampler = WideSampler(problem, self.n, reduction)
        else:
            real_rows = needs_rows(request)
            self.sampler = NarrowSampler(problem, self.n, reduction, real_rows)
        self.stream = stream(request.seed, problem.spectrum, problem.design, self.n[-1])
        self.footprint = dense_footprint(request, self.sampler, self.n, self.lam)
        drawn = np.full(len(theory.n), reduction.columns)
        self.columns = {"columns_drawn": drawn, "tail_error": tail_error[: len(theory.n)]}

    def run(self, trials: range) -> Values:
        draws = self.sampler.draws(self.stream, trials)
        found = measure(self.quantities, self.estimator.fit(draws, self.n, self.lam))
        return {name: terms[:, self.positions.ravel()] for name, terms in found.items()}


def matched_tail(request: Request) -> tuple[Reduction, Array]:
    """What to draw, and the error of that at each point. Too large a problem is refused."""
    problem, theory = request.problem, request.theory
    d, largest = problem.spectrum.rank, float(theory.n.max())
    every_column = request.every_column or problem.design.kurtosis is None
    if every_column and d > MOST_DRAWN:
        cause = "tail: drawn" if request.every_column else problem.design.label
        raise InputError(f"{cause} draws every column, and cannot at d = {show(d)}")
    side = min(largest, d) if every_column else theory.df1.max()
    if side > LONGEST_SIDE:
        raise Unable(f"needs over {LEAST_MATRICES * 8e-9 * side * side:,.0f} GB to simulate")
    if largest > MOST_DRAWN:
        raise Unable("is too large to simulate")
    if every_column:
        return Reduction(int(d)), np.zeros_like(theory.n)
    watched = np.concatenate([q.watched_sizes(problem, theory.n) for q in request.quantities])
    if len(watched):
        theory = predict(problem, np.append(theory.n, watched), np.append(theory.lam, 0 * watched))
    return reduce(problem, largest, theory, request.predicted)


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
