"""Plain ridge on a stack of draws, by routes that are fused into a few large matrix operations.

They need no decomposition, and one factorisation serves several n and λ. Which of the three applies
depends on the shape of X. A point whose estimated error is too large is solved again by `pivoted`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample, Stack
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.gram import GramDecomposition
from ridgesim.solver.pivoted import Pivoted, TriangularRoute
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.rounding import TRUSTED, Estimate
from ridgesim.solver.route import DecompositionRoute, RiskRoute, Solver
from ridgesim.solver.square import is_near_peak, solve_square
from ridgesim.solver.tall import solve_tall
from ridgesim.solver.wide import solve_wide

SAFE_RANGE = (1e-270, 1e270)
"""Outside it, a fused route's intermediate values may have underflowed or overflowed."""


Solve = Callable[[Sample, Indices, Array], Estimate]


class Routes(NamedTuple):
    """The route for each shape of X."""

    square: Solve = solve_square
    tall: Solve = solve_tall
    wide: Solve = solve_wide


FIXED_SIGNAL = Routes()


def ridge_fits(stack: Stack, n: Indices, lam: Array) -> Iterator[Fit]:
    """Fit ridge at each n in turn. The points (n[k], lam[k]) are distinct, and sorted by n."""
    rows = stack.rows(n)
    risk = Terms.unknown((stack.trials, len(n)), has_cross=False)
    if stack.sample:  # All at once, as points share factorisations.
        risk = trusted_risk(stack.sample, rows, n * lam, FIXED_SIGNAL)

    for size in np.unique(n).tolist():
        points = np.flatnonzero(n == size)
        solver = StackSolver(stack, size, int(rows[points[0]]), risk[:, points])
        yield Fit(solver, Filters.of_ridge(size, lam[points]))


def trusted_risk(sample: Sample, rows: Indices, ridge: Array, routes: Routes) -> Terms:
    """Return the risk as (trials, points), with NaN wherever it may be inaccurate."""
    found = estimate(sample, rows, ridge, routes)
    cross = None if sample.noise is None else found.cross
    risk = Terms(found.bias, found.variance, cross)
    return risk.apply(lambda term: np.where(found.error < TRUSTED, term, np.nan))


def estimate(
    sample: Sample, rows: Indices, ridge: Array, routes: Routes = FIXED_SIGNAL
) -> Estimate:
    """Solve each point k, on the first rows[k] rows with ζ = ridge[k], by its fused route."""
    columns = len(sample.sigma)
    holds_every_column = sample.tail is None
    is_tall = holds_every_column & (rows >= columns)
    is_square = holds_every_column & is_near_peak(columns, rows) & (ridge == 0)
    served = (is_square, is_tall & ~is_square, ~is_tall & ~is_square)

    found = Estimate.unknown(len(sample.z), len(rows))
    with np.errstate(all="ignore"):
        for solve, points in zip(routes, served, strict=True):
            if points.any():
                found.put(points, solve(sample, rows[points], ridge[points]))

    # A bias of 0 may have underflowed, unless there is a reason for it.
    has_signal = sample.b.any() or bool(sample.tail and sample.tail.energy)
    is_least_squares = is_tall & (ridge == 0)
    is_unbiased = (found.bias == 0) & (is_least_squares | (not has_signal))
    is_sound = in_safe_range(found.variance) & (in_safe_range(found.bias) | is_unbiased)
    found.error[~(is_sound & (found.error >= 0))] = np.inf
    return found


def in_safe_range(values: Array) -> np.ndarray:
    """Tell which values are far from underflow and from overflow."""
    least, most = SAFE_RANGE
    return (values > least) & (values < most)


class KnownRisk(RiskRoute, Solver):
    """A risk that is worked out already, (trials, points), with no design behind it."""

    def __init__(self, n: int, risk: Terms) -> None:
        self.n = n
        self._risk = risk

    def risk(self, filters: Filters) -> Terms:
        return self._risk

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        return [self]

    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        raise LookupError("the design was never drawn whole, so only its risk is known")


class StackSolver(Solver):
    """The routes for the first `rows` rows of a stack, which stand for a sample of size n."""

    def __init__(self, stack: Stack, n: int, rows: int, fused_risk: Terms) -> None:
        self.n = n
        self._fused = KnownRisk(n, fused_risk)
        self._gram = [StackGramRoute(stack.sample, rows, n)] if stack.sample else []

        @lru_cache(1)
        def factors(trial: int) -> Pivoted:
            return Pivoted(stack.training_set(trial).first(rows))

        self._factors: Callable[[int], Pivoted] = factors
        self._careful = cache(lambda trial: PivotedRoute(lambda: factors(trial), n))

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        return [self._fused, TriangularRoute(lambda: self._factors(trial))]

    def decomposition_routes(self, trial: int) -> Sequence[DecompositionRoute]:
        return [*self._gram, self._careful(trial)]


class StackGramRoute(DecompositionRoute):
    """The quick decomposition of every trial of a stack at once."""

    def __init__(self, sample: Sample, rows: int, n: int) -> None:
        self.sample = sample
        self.rows = rows
        self.n = n

    @cached_property
    def decomposition(self) -> GramDecomposition:
        return GramDecomposition.of_sample(self.sample, self.rows, self.n)
