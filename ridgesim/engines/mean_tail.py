"""Equation (5) at any n, where a penalty leaves df₂ small beside n.

Only the Gram matrix of the columns near and above λ⋆ is drawn. The others act through their mean.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ridgesim.engines.base import Footprint, PointEngine, Unable
from ridgesim.engines.footprint import BATCH
from ridgesim.engines.request import Request
from ridgesim.model.designs import Design
from ridgesim.model.terms import Terms
from ridgesim.numerics import cost
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.gram import draw_scales, grams
from ridgesim.sampler.search import (
    CARRIER_KURTOSIS,
    FEWEST_COLUMNS,
    TOLERANCE,
    loses_spread,
    relative_changes,
)
from ridgesim.sampler.seeds import generator
from ridgesim.solver import weighted
from ridgesim.solver.weighted import Head, TailPowers
from ridgesim.theory.finite_n import spreads
from ridgesim.theory.risk import Traces

ROWS_A_COLUMN = 2
"""With this many the Gram matrix is well conditioned, so the solve needs no guard."""
MOST_COLUMNS, LOG_STEP = 40_000, 0.05
CARRIERS = 2
GAUSSIAN_KURTOSIS = 3
LEAST_ROWS = 2000
"""From here the Gram matrix of a design that is not Gaussian is told by its second moments, to
within a few 1/n²."""
MATRICES = 10
PROBES, PROBE_LIMIT = 200_000, 6
"""So many draws of a user's design must have its declared moments, to so many standard errors."""


class _Truncation(NamedTuple):
    """`columns` real ones and then carriers have `sigma` and `b`. Eigenvalues are over λ⋆."""

    columns: int
    sigma: Array
    b: Array
    tail: TailPowers
    error: float


class MeanTail(PointEngine):
    name = "mean_tail"
    least_saving = 0.3  # It approximates more than the dense engine does, so it must matter.
    advice = "For large n, raise lambda, or use noise: sampled with design: gaussian."

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        problem, design = request.problem, request.problem.design
        self.design, self.dimension = design, problem.spectrum.dimension
        if problem.sampled_noise:
            raise Unable("it needs noise: averaged")
        if (
            design.mixes(problem.spectrum)
            or not (law := design.scale_law(self.n))
            or not design.kurtosis
        ):
            raise Unable(f"{design.label} must draw every coordinate here")
        self.scale_law, exact = law, design.gaussian and not design.fixed_norm
        if not exact and self.n < LEAST_ROWS:
            raise Unable(f"it needs n ≥ {LEAST_ROWS:,} for {design.label}")
        if not design.built_in() and not _has_declared_moments(design):
            raise Unable(
                f"{design.label} does not have variance 1 and the kurtosis that it declares"
            )
        self.unit = float(request.theory.lam_star[0]) or 1.0
        self.truncation = self._shortest(request, 0 if exact else (design.kurtosis / self.n) ** 2)
        self.report(self.truncation.columns, self.truncation.error)
        width, scales = len(self.truncation.sigma), int((law.weights * self.n > 1).sum())
        seconds = cost.blocks(width, np.ones(scales), np.full(scales, True), design.nanoseconds)
        seconds += cost.factorisations(width, 1 + (scales > 1)) + 60 * cost.CALL
        self.footprint = Footprint(max(1, BATCH // width**2), seconds, 8.0 * MATRICES * width**2)

    def _shortest(self, request: Request, least_error: float) -> _Truncation:
        widest = min(
            self.n // ROWS_A_COLUMN - CARRIERS, MOST_COLUMNS, request.problem.spectrum.rank
        )
        steps = np.arange(math.log(FEWEST_COLUMNS), math.log(max(widest, 1)), LOG_STEP)
        widths = sorted({*np.exp(steps).round().astype(int).tolist(), int(widest)})
        attempt = cache(partial(self._attempt, request, least_error))
        above_lam_star = request.problem.spectrum.at(widest + 1) > request.theory.lam_star[0]
        if widest >= 1 and not _tail_signal_is_gaussian(request, widest):
            raise Unable(
                f"with {self.design.label} it must draw the columns of the signal's large "
                f"coefficients, and some lie past the {widest:,.0f} that it can draw at this n"
            )
        if widest < 1 or above_lam_star or not attempt(widths[-1]):
            raise Unable(f"df₂ = {request.theory.df2[0]:,.0f} is too large for it at this n")
        found = attempt(widths[bisect_left(widths, True, key=lambda m: attempt(m) is not None)])
        assert found
        return found

    def _attempt(self, request: Request, least_error: float, columns: int) -> _Truncation | None:
        """The truncation, if the theory of what it simulates is that of the whole spectrum."""
        problem, point, i = request.problem, request.theory, np.arange(1.0, columns + 1)
        carriers = problem.signal.measure(self.unit, after=columns).gauss(CARRIERS)
        sigma = np.append(problem.spectrum.at(i), carriers.values) / self.unit
        b = np.append(np.abs(problem.signal.roots(i)), np.sqrt(carriers.weights))
        if columns == problem.spectrum.rank:
            return _Truncation(columns, sigma, b, TailPowers(0, 0, 0), least_error)
        if not point.lam_star[0] or not _tail_signal_is_gaussian(request, columns):
            return None
        logs = (
            problem.eigenvalues.times(k - 1).log_total(columns) - k * math.log(self.unit)
            for k in (1, 2, 3)
        )
        tail = TailPowers(
            *(np.exp(log) - np.sum(sigma[columns:] ** k) for k, log in enumerate(logs, 1))
        )
        penalty = self.ridge / self.unit
        penalty += tail.penalty(penalty, Measure(np.ones(1), point.n))
        if min(tail) < 0 or not penalty > 0:
            return None

        own, lam = sigma * self.unit, np.array([penalty * self.unit / self.n])
        traces = Traces(
            *(Measure.of((own, weights)).compressed(lam[0]) for weights in (own, b * b))
        )
        head = traces.prediction(point.n, lam, traces.root(point.n, lam, lam))
        [variance], [bias], [unfitted] = head.variance, head.bias, self.n * head.unfitted_share
        dual = unfitted**2 / self.n
        sums = Head(
            variance, variance, bias, dual * (1 + variance), dual * (1 + variance), dual * bias
        )
        whole = np.array(sums.with_tail(tail.gain(penalty, unfitted)))[:, None]
        [error] = relative_changes(whole, np.array([point.variance, point.bias])) + least_error
        if error > TOLERANCE:
            return None
        # Only the leading columns vary from one trial to the next.
        drawn = replace(problem.signal, stop=min(problem.signal.stop, columns))
        varying = spreads(problem, head, drawn)[:2]
        with np.errstate(invalid="ignore"):
            varying *= np.array([head.variance, head.bias]) / whole
        return (
            None
            if loses_spread(varying, spreads(problem, point, problem.signal)[:2])
            else _Truncation(columns, sigma, b, tail, error)
        )

    def risk(self, rngs: list[Generator]) -> Terms:
        variance, bias = np.transpose([self._trial(rng) for rng in rngs])
        return Terms(signal=bias, noise=variance)

    def _trial(self, rng: Generator) -> tuple[float, float]:
        columns, sigma, b, tail, _ = self.truncation
        rows = draw_scales(rng, self.scale_law, self.n)
        drawn = grams(rng, self.design, rows, columns, len(sigma) - columns, self.dimension)
        return weighted.solve(drawn, rows, sigma, b, tail, self.ridge / self.unit)


def _tail_signal_is_gaussian(request: Request, columns: float) -> bool:
    """Say whether Σ bᵢzᵢ over the columns that are not drawn may be replaced by a Gaussian.

    It may if the z have a Gaussian's kurtosis, if many coefficients share the sum, or if the sum is
    a small part of the bias. The dense engine holds its matched tail to the same limit.
    """
    design, signal = request.problem.design, request.problem.signal
    if design.gaussian or design.kurtosis == GAUSSIAN_KURTOSIS:
        return True
    log_fourth_powers = signal.squared().log_total(columns)
    if log_fourth_powers == -math.inf:
        return True
    log_size = max(signal.log_total(columns), math.log(max(request.theory.bias[0], TINY)))
    return log_fourth_powers - 2 * log_size <= math.log(CARRIER_KURTOSIS)


def _has_declared_moments(design: Design) -> bool:
    """This engine never calls `fill`, so a mistake in it would otherwise go unseen."""
    design.fill(generator("moments", 0), z := np.empty((1, PROBES)))
    return all(
        abs(power.mean() - declared) <= PROBE_LIMIT * power.std() / PROBES**0.5 + 1e-9
        for power, declared in ((z, 0), (z**2, 1), (z**4, design.kurtosis or math.nan))
    )
