"""Equation (5) at any n, where a penalty leaves df₂ small beside n.

Only the Gram matrix of the columns near and above λ⋆ is drawn. The others act through their mean.
`sampler/gram.py` draws that matrix, and `solver/weighted.py` solves it. This file chooses how many
columns to draw. The signal in the others goes to carriers, as in `sampler/reduction.py`.
"""

import math
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ridgesim.engines.base import BYTES_A_VALUE, Footprint, PointEngine, Unable
from ridgesim.engines.footprint import BATCH
from ridgesim.engines.moments import has_declared_moments
from ridgesim.engines.request import Request
from ridgesim.model.designs import GAUSSIAN_KURTOSIS
from ridgesim.model.terms import Terms
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler import closeness
from ridgesim.sampler.closeness import FEWEST_COLUMNS
from ridgesim.sampler.gram import draw_scales, grams
from ridgesim.sampler.reduction import EMPTY
from ridgesim.solver import weighted
from ridgesim.solver.weighted import Head, TailPowers
from ridgesim.theory.finite_n import spreads
from ridgesim.theory.risk import Prediction, Traces

ROWS_A_COLUMN = 2
"""With this many the Gram matrix is well conditioned, so the solve needs no guard."""
MOST_COLUMNS = 40_000
"""One Gram matrix of so many columns already takes 13 GB."""
LOG_STEP = 0.05
"""The numbers of columns to try are a twentieth apart."""
CARRIERS = 2
"""Two carriers keep the tail's Σb²σᵏ up to k = 3, as far as its eigenvalues' powers are kept."""
LEAST_ROWS = 2000
"""From here the Gram matrix of a design that is not Gaussian is told by its second moments, to
within a few 1/n²."""
MATRICES = 10
"""A trial holds so many matrices of the Gram matrix's size at its peak."""
CALLS = 60
"""A trial makes about so many calls into NumPy, whatever its size."""


class _Truncation(NamedTuple):
    """A spectrum cut after `columns`, with eigenvalues in units of λ⋆.

    `sigma` and `b` list those columns and then the carriers. `error` is the result's `tail_error`.
    A random signal has no carriers: its `tail_signal` acts through its mean, as the tail does.
    """

    columns: int
    sigma: Array
    b: Array
    tail: TailPowers
    error: float
    tail_signal: Measure | None


class MeanTail(PointEngine):
    """Simulates one point from the Gram matrix of its leading columns."""

    name = "mean_tail"
    least_saving = 0.3  # It approximates more than the dense engine does, so it must matter.
    advice = "For large n, raise lambda, or use noise: sampled with design: gaussian."

    def __init__(self, request: Request) -> None:
        """Plan the point, or raise `Unable`."""
        super().__init__(request)
        problem = request.problem
        design = problem.design
        self.design = design
        self.dimension = problem.spectrum.dimension
        if problem.sampled_noise:
            raise Unable("it needs noise: averaged")
        scale_law = None if design.mixes(problem.spectrum) else design.scale_law(self.n)
        if not scale_law or not design.kurtosis:
            raise Unable(f"{design.label} must draw every coordinate here")
        self.scale_law = scale_law

        is_wishart = design.gaussian and not design.fixed_norm
        if not is_wishart and self.n < LEAST_ROWS:
            raise Unable(f"it needs n ≥ {LEAST_ROWS:,} for {design.label}")
        if not design.built_in() and not has_declared_moments(design):
            raise Unable(
                f"{design.label} does not have variance 1 and the kurtosis that it declares"
            )
        self.gram_error = 0 if is_wishart else (design.kurtosis / self.n) ** 2
        """The error of drawing a Gram matrix from its second moments alone."""

        self.unit = float(request.theory.lam_star[0]) or 1.0
        self.truncation = self._shortest(request)
        self.report(self.truncation.columns, self.truncation.error)
        self.footprint = self._footprint()

    def risk(self, rngs: list[Generator]) -> Terms:
        """Solve one trial from each generator."""
        variance, bias = np.transpose([self._trial(rng) for rng in rngs])
        return Terms(signal=bias, noise=variance)

    def _trial(self, rng: Generator) -> tuple[float, float]:
        """Return V/τ² and B."""
        columns, sigma, b, tail, _, tail_signal = self.truncation
        rows = draw_scales(rng, self.scale_law, self.n)
        drawn = grams(rng, self.design, rows, columns, len(sigma) - columns, self.dimension)
        return weighted.solve(drawn, rows, sigma, b, tail, self.ridge / self.unit, tail_signal)

    def _footprint(self) -> Footprint:
        """Estimate a trial, which draws one Gram matrix for each scale that some row has."""
        width = len(self.truncation.sigma)
        scales = int((self.scale_law.weights * self.n > 1).sum())
        is_wishart = np.full(scales, True)
        seconds = cost.blocks(width, np.ones(scales), is_wishart, self.design.nanoseconds)
        solves = 2 if scales > 1 else 1
        seconds += cost.factorisations(width, solves) + CALLS * cost.CALL
        return Footprint(max(1, BATCH // width**2), seconds, BYTES_A_VALUE * MATRICES * width**2)

    def _shortest(self, request: Request) -> _Truncation:
        """Return the truncation with the fewest columns that is close enough."""
        spectrum = request.problem.spectrum
        widest = int(min(self.n // ROWS_A_COLUMN - CARRIERS, MOST_COLUMNS, spectrum.rank))
        too_free = Unable(
            "the fit has too many degrees of freedom for it at this n "
            f"(df₂ = {request.theory.df2[0]:,.0f})"
        )
        if widest < 1:
            raise too_free
        if not _tail_signal_is_gaussian(request, widest):
            raise Unable(
                f"with {self.design.label} it must draw the columns of the signal's large "
                f"coefficients, and some lie past the {widest:,.0f} that it can draw at this n"
            )

        steps = np.arange(math.log(FEWEST_COLUMNS), math.log(widest), LOG_STEP)
        widths = sorted({*np.exp(steps).round().astype(int).tolist(), widest})
        attempt = cache(partial(self._attempt, request))
        tail_exceeds_lam_star = spectrum.at(widest + 1) > request.theory.lam_star[0]
        if tail_exceeds_lam_star or not attempt(widest):
            raise too_free
        found = closeness.narrowest(widths, attempt)
        assert found
        return found

    def _attempt(self, request: Request, columns: int) -> _Truncation | None:
        """Return the truncation after so many columns, if it is close enough."""
        problem = request.problem
        point = request.theory
        i = np.arange(1.0, columns + 1)
        later_signal = problem.signal.measure(self.unit, after=columns)
        if problem.averages_signs:
            carriers = EMPTY
            tail_signal = Measure(later_signal.values / self.unit, later_signal.weights)
        else:
            carriers = later_signal.gauss(CARRIERS)
            tail_signal = None
        sigma = np.append(problem.spectrum.at(i), carriers.values) / self.unit
        b = np.append(np.abs(problem.signal.roots(i)), np.sqrt(carriers.weights))
        if columns == problem.spectrum.rank:
            return _Truncation(columns, sigma, b, TailPowers(0, 0, 0), self.gram_error, tail_signal)
        if not point.lam_star[0] or not _tail_signal_is_gaussian(request, columns):
            return None

        tail = self._tail_powers(request, columns, carrier_sigma=sigma[columns:])
        penalty = self.ridge / self.unit
        penalty += tail.penalty(penalty, Measure(np.ones(1), point.n))
        if min(tail) < 0 or not penalty > 0:
            return None

        head = self._head_theory(point, sigma, b, penalty, tail_signal or EMPTY)
        means = self._with_tail(head, tail, penalty)
        lost_spread = partial(_lost_spread, request, columns, head, means)
        true = np.array([point.variance, point.bias])
        test = closeness.compare(means, true, lost_spread, self.gram_error)
        if not test.passes:
            return None
        return _Truncation(columns, sigma, b, tail, test.errors[0], tail_signal)

    def _tail_powers(self, request: Request, columns: int, carrier_sigma: Array) -> TailPowers:
        """Sum σ, σ² and σ³ past so many columns, less what the carriers take."""
        sums = []
        for k in (1, 2, 3):
            log_sum = request.problem.eigenvalues.times(k - 1).log_total(columns)
            sums.append(np.exp(log_sum - k * math.log(self.unit)) - np.sum(carrier_sigma**k))
        return TailPowers(*sums)

    def _head_theory(
        self, point: Prediction, sigma: Array, b: Array, penalty: float, tail_signal: Measure
    ) -> Prediction:
        """Predict ridge on the drawn columns alone, with the penalty that the tail has raised."""
        eigenvalues = sigma * self.unit
        lam = np.array([penalty * self.unit / self.n])
        trace = Measure.of((eigenvalues, eigenvalues)).compressed(lam[0])
        in_tail = (tail_signal.values * self.unit, tail_signal.weights)
        energy = Measure.of((eigenvalues, b * b), in_tail).compressed(lam[0])
        traces = Traces(trace, energy)
        return traces.prediction(point.n, lam, traces.root(point.n, lam, lam))

    def _with_tail(self, head: Prediction, tail: TailPowers, penalty: float) -> Array:
        """Predict the V/τ² and B of the trials, by the solver's own last step: (2, 1)."""
        [variance] = head.variance
        [bias] = head.bias
        [q_trace] = self.n * head.unfitted_share
        dual_gain = q_trace**2 / self.n  # ‖Qy‖² for each unit of error on a new row.
        dual_noise = dual_gain * (1 + variance)
        predicted = Head(variance, variance, bias, dual_noise, dual_noise, dual_gain * bias)
        return np.array(predicted.with_tail(tail.gain(penalty, q_trace)))[:, None]


def _lost_spread(
    request: Request, columns: int, head: Prediction, means: Array
) -> NDArray[np.bool_]:
    """Say whether the spread of V or of B changes, when only the head's share of each varies."""
    problem = request.problem
    real_signal = replace(problem.signal, stop=min(problem.signal.stop, columns))
    reduced = spreads(problem, head, real_signal)[:2]
    with np.errstate(invalid="ignore"):
        reduced *= np.array([head.variance, head.bias]) / means
    return closeness.spread_differs(reduced, request.spreads[:2])


def _tail_signal_is_gaussian(request: Request, columns: float) -> bool:
    """Say whether Σ bᵢzᵢ over the columns that are not drawn may be replaced by a Gaussian.

    Only the first four moments of z matter here. A random signal's tail acts through its mean.
    """
    design = request.problem.design
    if design.gaussian or design.kurtosis == GAUSSIAN_KURTOSIS or request.problem.averages_signs:
        return True
    signal = request.problem.signal
    [passes] = closeness.has_gaussian_tail(signal, np.array([columns]), request.theory.bias[0])
    return bool(passes)
