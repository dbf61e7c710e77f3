"""The problem that a fit meets when it sees only the first p columns of x.

Those columns have a covariance Ω, and the best that they can do is least squares on the population,
with the coefficients Ω⁻¹·E[xy]. What that leaves of the target is uncorrelated with them, so the
theory treats it as it treats any unexplained part of y. The bias includes its power u.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.components import components, covariance_root, eigenvectors
from ridgesim.model.eigenbasis import ROTATION_NOISE, Factors, factor
from ridgesim.model.empirical import Eigenvalues, Rotated
from ridgesim.model.kind import digest
from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.shift import ComponentShift, DiagonalShift, MatrixShift
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.model.test_covariance import TestCovariance
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array

MOST_UNSORTED = 10**4
"""Eigenvalues that are typed out of order are handled as a matrix, which takes d² numbers."""
ABOVE_ROUNDING = 100
"""A direction of the observed columns counts if it stands so far above a rotation's rounding."""


class _Unlisted:
    """A `kind` that is inherited, and not set by the class itself, is no choice in a config."""

    kind = "observed"


class _Observed(_Unlisted, Spectrum):
    """The covariance of the first `count` columns of the `whole` spectrum."""

    whole: Any
    count: float

    @cached_property
    def label(self) -> str:
        return f"the first {show(self.count)} columns of {self.whole.label}"

    @cached_property
    def identity(self) -> str:
        return digest(self.whole.identity, self.count)

    @property
    def stream(self) -> str:
        return f"{self.whole.stream}/observed {self.count}"


class LeadingEigenvalues(_Observed):
    """The columns are the eigenvectors in order, so Ω has the first eigenvalues of Σ."""

    @property
    def rank(self) -> float:
        return self.count

    def log_at(self, i: Array) -> Array:
        return self.whole.log_at(i)

    def at(self, i: Any) -> Array:
        return np.where(np.asarray(i) <= self.count, self.whole.at(i), 0.0)

    @property
    def steps(self) -> Steps | None:
        return self.whole.steps

    @property
    def breaks(self) -> Array:
        return self.whole.breaks

    @property
    def resolution(self) -> float:
        return self.whole.resolution if self.count >= self.whole.rank else 0.0

    def penalty_scale(self, n: Array) -> Array:
        return self.whole.penalty_scale(n)


class LeadingColumns(_Observed, Rotated):
    """The columns are the user's own, so Ω is a corner of Σ and has eigenvectors of its own."""

    def check(self) -> None:
        require_varying_column(self.whole, self.count)

    @cached_property
    def factors(self) -> Factors:
        """Factor Ω. Its `scores` take z along Σ's eigenvectors to z along Ω's: (Σ's rank, rank)."""
        root = covariance_root(self.whole)[:, : int(self.count)]
        scales = linalg.column_norms(root)
        left, singular, right = linalg.svd(root / np.where(scales > 0, scales, 1))
        kept = singular > ABOVE_ROUNDING * ROTATION_NOISE
        return factor(scales, right[kept].T * singular[kept], np.asfortranarray(left[:, kept]))


def require_varying_column(spectrum: Spectrum, count: float) -> None:
    """Refuse to observe only constant columns, and say how many reach one that varies."""
    fewest = int(covariance_root(spectrum).any(axis=0).argmax()) + 1
    if count < fewest:
        raise InputError(
            f"observed must be at least {fewest}, got {show(count)}: {spectrum.label} is constant "
            "in every column before that one, so there would be nothing to fit"
        )


def observes_eigenvectors(problem: Problem, count: float) -> bool:
    """Tell whether the first columns are Σ's first eigenvectors, and are tested one by one."""
    spectrum = problem.spectrum
    if isinstance(spectrum, Rotated) or problem.test.needs_every_column:
        return False
    if not isinstance(spectrum, Eigenvalues):
        return True

    before = np.cumsum(spectrum.level_sizes) - spectrum.level_sizes
    seen = np.flatnonzero((before < count) & (spectrum.level_sizes > 0))
    is_sorted = np.array_equal(seen, spectrum.order[: len(seen)])
    if not is_sorted and spectrum.column_count > MOST_UNSORTED:
        raise InputError(
            f"the first {show(count)} values of {spectrum.label} are not its largest in order, "
            f"which is allowed only up to d = {MOST_UNSORTED:,}: list them largest first"
        )
    return is_sorted


def on_leading_eigenvectors(problem: Problem, count: float) -> Problem:
    """Cut a diagonal problem off after so many coordinates."""
    spectrum = LeadingEigenvalues(whole=problem.spectrum, count=count)
    test = problem.test
    if test.diagonal and test.energy:
        omitted_risk = math.exp(test.energy.log_total(count))
        test = DiagonalShift(
            diagonal=replace(test.diagonal, spectrum=spectrum),
            energy=replace(test.energy, spectrum=spectrum),
            root=None,
            unseen=np.sqrt([test.unseen_risk + omitted_risk]),
            null_trace=0.0,
        )
    omitted = math.exp(problem.signal.log_total(count))
    return _with(problem, replace(problem.signal, spectrum=spectrum), omitted, test)


def on_leading_columns(problem: Problem, signal: Signal, count: float) -> Problem:
    """Regress the target on the user's first columns. Any shift must be a whole matrix."""
    whole = problem.spectrum
    spectrum = LeadingColumns(whole=whole, count=count)
    scores = spectrum.factors.scores
    assert scores is not None
    parts = components(signal, problem.signal)

    b = parts.inside * np.sqrt(whole.at(np.arange(whole.rank) + 1))  # (components, Σ's rank)
    explained = b @ scores  # (components, Ω's rank)
    omitted = linalg.norm(b - explained @ scores.T) ** 2
    if omitted <= (ROTATION_NOISE * linalg.norm(b)) ** 2:
        omitted = 0.0
    series = Series(spectrum, power=0, factors=Steps(linalg.column_norms(explained)))

    test = problem.test
    if isinstance(test, MatrixShift):
        beta = parts.inside @ eigenvectors(whole).T
        if parts.outside is not None:
            beta += parts.outside
        best = explained / np.sqrt(spectrum.levels.values)
        beta[:, : int(count)] -= best @ spectrum.basis.T
        test = ComponentShift.of_parts(test.root[:, : int(count)], series, best, beta @ test.root.T)
    return _with(problem, series, omitted, test)


def _with(problem: Problem, signal: Series, omitted: float, test: TestCovariance) -> Problem:
    sampling = replace(problem.sampling, unexplained=problem.sampling.unexplained + omitted)
    return replace(
        problem,
        spectrum=signal.spectrum,
        signal=signal,
        sampling=sampling,
        test=test,
        whole_dimension=problem.spectrum.dimension,
    )
