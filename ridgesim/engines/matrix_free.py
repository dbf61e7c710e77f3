"""The fitted estimator at any n, for a Gaussian design and sampled noise.

Z is revealed only where an iterative solve needs it, so the cost depends on df₂/n and not on n.
"""

import numpy as np

from ridgesim.engines.base import Footprint, PointEngine, Unable
from ridgesim.engines.request import Request
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.sampler.lazy import LazyGaussian
from ridgesim.sampler.search import TOLERANCE, loses_spread, relative_changes
from ridgesim.sampler.shrinkage import ShrunkSpectrum, candidates
from ridgesim.solver import iterative
from ridgesim.solver.iterative import Preconditioner
from ridgesim.theory.finite_n import Expansion
from ridgesim.theory.moments import Moments
from ridgesim.theory.risk import Prediction

MOST_DIRECTIONS = 2000
"""A trial with more would take a minute, and the time grows as their cube."""
ROWS_A_DIRECTION, COLUMNS_A_DIRECTION = 3, 1.5
"""Z's rows, and each block's columns, must outnumber the expected directions by these factors."""
STACK_VALUES = 2**20
"""Trials are stacked up to this many values of their matrices, which still stay in cache."""
ARRAYS = 6
SECONDS_A_VALUE, SECONDS_A_STEP, SECONDS_A_TRIAL = 0.7e-9, 200e-6, 150e-6
"""Each direction takes a few passes over the known ones, and some calls into NumPy."""


class MatrixFree(PointEngine):
    name = "matrix_free"
    least_saving = 3e-3  # Less would not repay the planning.

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        design, point = request.problem.design, request.theory
        if not request.problem.sampled_noise:
            raise Unable("it fits one ε, so it needs noise: sampled")
        if not design.gaussian or design.scales_rows:
            raise Unable(f"it needs design: gaussian, not {design.label}")
        contraction = float(np.sqrt(point.df2[0] / self.n))
        self.problems = 2 if point.bias[0] > 0 else 1
        steps = iterative.expected_steps(contraction) if contraction < 1 else MOST_DIRECTIONS
        self.directions = 1 + self.problems * steps
        if self.directions > min(MOST_DIRECTIONS, self.n / ROWS_A_DIRECTION):
            raise Unable(f"df₂/n = {contraction**2:.3g} is too near 1 for it at this n")
        self.spectrum, tail_error = self._reduce(request)
        memory = 1 - float(point.unfitted_share[0])
        self.preconditioner = Preconditioner(
            self.spectrum.p, self.spectrum.blocks.values, memory, contraction
        )
        self.report(self.spectrum.columns, tail_error)

        values = self.directions * (
            len(self.spectrum.p) + self.directions * len(self.spectrum.blocks)
        )
        batch = max(1, STACK_VALUES // (2 * values))
        seconds = self.directions * (values * SECONDS_A_VALUE + SECONDS_A_STEP / batch)
        self.footprint = Footprint(batch, SECONDS_A_TRIAL + seconds, 8.0 * ARRAYS * batch * values)

    def _reduce(self, request: Request) -> tuple[ShrunkSpectrum, float]:
        problem, point = request.problem, request.theory
        for spectrum in candidates(problem, point, COLUMNS_A_DIRECTION * self.directions):
            if not point.lam_star[0]:
                return spectrum, 0.0  # Least squares does not depend on the spectrum.
            reduced = point.on(spectrum.traces(point.lam_star[0]))
            [error] = relative_changes(request.predicted(reduced), request.predicted(point))
            if error <= TOLERANCE and not loses_spread(
                *(_spreads(problem, t) for t in (reduced, point))
            ):
                return spectrum, error
        raise Unable("the spectrum falls too fast for its blocks")

    def risk(self, rngs: list[np.random.Generator]) -> Terms:
        spectrum, trials = self.spectrum, len(rngs)
        noise_length = np.sqrt([rng.chisquare(self.n) / self.n for rng in rngs])
        matrix = LazyGaussian(
            rngs, self.n, len(spectrum.p), spectrum.blocks.weights, self.directions
        )
        matrix.reveal(np.zeros((trials, 1, 0)))  # The first direction among the rows is that of ε.
        size = max(linalg.norm(spectrum.w), SMALLEST_FLOAT)
        w, noise = (
            np.zeros((trials, self.problems, len(spectrum.w))),
            np.zeros((trials, self.problems, 1)),
        )
        noise[:, 0, 0], w[:, 1:] = noise_length, spectrum.w / size
        errors = iterative.solve(matrix, self.preconditioner, w, noise)
        return Terms.squared_norm(size * errors[:, 1:].sum(axis=1), errors[:, 0])


def _spreads(problem: Problem, point: Prediction) -> Array:
    """Of the three quantities, at the τ that makes the variance and the bias equal."""
    tau = float(np.sqrt(point.bias / point.variance)[0]) or 1.0
    found = Expansion(problem, point, Moments.of(point, None)).at(tau)
    return np.array([fluctuation.spread for fluctuation in found.values()])
