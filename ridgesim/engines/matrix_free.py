"""The fitted estimator at any n, for a Gaussian design and sampled noise.

Z is revealed only where an iterative solve needs it, so the cost depends on df₂/n and not on n.
`sampler/shrinkage.py` shortens the spectrum, `sampler/lazy.py` reveals Z, and `solver/iterative.py`
fits. The fit's error is linear in β and ε, so it is solved for each alone, and that serves every τ.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ridgesim.engines.base import BYTES_A_VALUE, Footprint, PointEngine, Unable
from ridgesim.engines.request import Request
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.sampler import closeness
from ridgesim.sampler.lazy import LazyGaussian
from ridgesim.sampler.shrinkage import ShrunkSpectrum, candidates
from ridgesim.solver import iterative
from ridgesim.solver.iterative import Preconditioner
from ridgesim.theory.finite_n import NextOrder
from ridgesim.theory.moments import Moments
from ridgesim.theory.risk import Prediction

MOST_DIRECTIONS = 2000
"""A trial with more would take a minute, and the time grows as their cube."""
ROWS_A_DIRECTION = 3
"""Z's rows must outnumber the expected directions by this factor, or little would be saved."""
COLUMNS_A_DIRECTION = 1.5
"""A block whose count is not whole must have so many columns a direction, lest it run out."""
STACK_VALUES = 2**20
"""Trials are stacked up to this many values of their matrices, which still stay in cache."""
ARRAYS = 6
"""At its peak, a trial holds about so many arrays of the size of Z's known part."""
SECONDS_A_VALUE = 0.7e-9
"""Each new direction takes a few passes over the known values."""
SECONDS_A_STEP = 200e-6
"""It also takes some calls into NumPy, which a whole stack shares."""
SECONDS_A_TRIAL = 150e-6
"""This is the time to start a trial and to check its solution."""


class MatrixFree(PointEngine):
    """Simulates one point by an iterative solve on a lazily drawn Z."""

    name = "matrix_free"
    least_saving = 3e-3  # Less would not repay the planning.

    def __init__(self, request: Request) -> None:
        """Plan the point, or raise `Unable`."""
        super().__init__(request)
        design = request.problem.design
        point = request.theory
        if not request.problem.sampled_noise:
            raise Unable("it fits one noise vector, so it needs noise: sampled")
        if not design.gaussian or design.scales_rows:
            raise Unable(f"it needs design: gaussian, not {design.label}")

        self.problems = 2 if point.bias[0] > 0 else 1
        """The first problem fits the noise alone, and any second one the signal alone."""
        contraction = float(np.sqrt(point.df2[0] / self.n))
        steps = iterative.expected_steps(contraction) if contraction < 1 else MOST_DIRECTIONS
        self.directions = 1 + self.problems * steps
        if self.directions > min(MOST_DIRECTIONS, self.n / ROWS_A_DIRECTION):
            raise Unable(f"df₂/n = {contraction**2:.3g} is too near 1 for it at this n")

        self.spectrum, tail_error = self._reduce(request)
        self.preconditioner = Preconditioner(
            singles=self.spectrum.p,
            blocks=self.spectrum.blocks.values,
            c=1 - float(point.unfitted_share[0]),
            contraction=contraction,
        )
        self.report(self.spectrum.columns, tail_error)
        self.footprint = self._footprint()

    def _footprint(self) -> Footprint:
        """Estimate the stack's size, a trial's time and the stack's memory."""
        coordinates = len(self.spectrum.p) + self.directions * len(self.spectrum.blocks)
        values = self.directions * coordinates
        batch = max(1, STACK_VALUES // (2 * values))
        seconds = self.directions * (values * SECONDS_A_VALUE + SECONDS_A_STEP / batch)
        memory = BYTES_A_VALUE * ARRAYS * batch * values
        return Footprint(batch, SECONDS_A_TRIAL + seconds, memory)

    def _reduce(self, request: Request) -> tuple[ShrunkSpectrum, float]:
        """Return the cheapest shortened spectrum that is close enough, and its error."""
        problem = request.problem
        point = request.theory
        for spectrum in candidates(problem, point, COLUMNS_A_DIRECTION * self.directions):
            if not point.lam_star[0]:
                return spectrum, 0.0  # Least squares does not depend on the spectrum.

            reduced = point.on(spectrum.traces(point.lam_star[0]))
            lost_spread = partial(_lost_spread, problem, reduced, point)
            test = closeness.compare(
                request.predicted(reduced), request.predicted(point), lost_spread
            )
            if test.passes:
                return spectrum, test.errors[0]
        raise Unable("the spectrum falls too fast for its blocks")

    def risk(self, rngs: list[np.random.Generator]) -> Terms:
        """Fit one trial from each generator, and return its risk."""
        spectrum = self.spectrum
        trials = len(rngs)

        # The first direction among the rows is taken along ε, so only ε's length is drawn.
        noise = np.zeros((trials, self.problems, 1))
        noise[:, 0, 0] = np.sqrt([rng.chisquare(self.n) / self.n for rng in rngs])
        singles = len(spectrum.p)
        matrix = LazyGaussian(rngs, self.n, singles, spectrum.blocks.weights, self.directions)
        matrix.reveal(np.zeros((trials, 1, 0)))

        # The signal is solved at unit length, so that its squares cannot underflow.
        signal_length = max(linalg.norm(spectrum.w), SMALLEST_FLOAT)
        w = np.zeros((trials, self.problems, singles))
        w[:, 1:] = spectrum.w / signal_length

        errors = iterative.solve(matrix, self.preconditioner, w, noise)
        from_signal = signal_length * errors[:, 1:].sum(axis=1)  # Zeros if there is no signal.
        return Terms.squared_norm(from_signal, errors[:, 0])


def _lost_spread(problem: Problem, reduced: Prediction, true: Prediction) -> NDArray[np.bool_]:
    """Say whether the shortened spectrum changes a spread under sampled noise."""
    return closeness.spread_differs(_spreads(problem, reduced), _spreads(problem, true))


def _spreads(problem: Problem, point: Prediction) -> Array:
    """Predict the spreads of V, B and the risk, at the τ that makes V and B equal."""
    tau = float(np.sqrt(point.bias / point.variance)[0]) or 1.0
    found = NextOrder(problem, point, Moments.of(point, None)).at(tau)
    return np.array([fluctuation.spread for fluctuation in found.values()])
