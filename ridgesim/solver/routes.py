"""The ways to fit one trial at one n. Each point takes the first that can vouch for its result."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.estimators.base import Filter
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import Draws, ExplicitDesign
from ridgesim.solver.eigensystem import GRAM_TRUSTED, Eigensystem
from ridgesim.solver.fit import Fit
from ridgesim.solver.kernel import FromKernel, KernelRows
from ridgesim.solver.spectral import FromGram, FromPivoted, Spectral

KERNEL_PATH = (12, 3)
"""From so many λ a kernel's eigenvectors beat a factor for each: without noise, and with."""


class Routes:
    """`makers` give decompositions from the quickest. A kernel's `rows` can also be factorised."""

    def __init__(
        self,
        n: int,
        noisy: bool,
        design: Callable[[], ExplicitDesign],
        makers: Sequence[Callable[[], Spectral]],
        rows: KernelRows | None = None,
    ) -> None:
        self.n, self.noisy, self.design, self.rows = n, noisy, design, rows
        self._makers = [cache(make) for make in makers]

    @classmethod
    def of_design(cls, design: ExplicitDesign, n: int, noisy: bool = True) -> "Routes":
        makers = [partial(route, design, n) for route in (FromGram, FromPivoted)]
        return cls(n, noisy, lambda: design, makers)

    @classmethod
    def of_kernel(
        cls, rows: KernelRows, design: Callable[[], ExplicitDesign], noisy: bool
    ) -> "Routes":
        """A kernel of clear rank has features too, which make its `design`."""
        makers: list[Callable[[], Spectral]] = [partial(FromKernel, rows)]
        if rows.draw.kernel.has_clear_rank:
            makers.append(lambda: FromPivoted(design(), rows.n))
        return cls(rows.n, noisy, design, makers, rows)

    def eigenvalues(self) -> Array:
        """The positive ones of XᵀX/n, from the first route that has their digits, or the last."""
        with np.errstate(all="ignore"):
            for system in (make() for make in self._makers):
                if system.error(np.zeros(1), through_kernel=True)[0] < GRAM_TRUSTED:
                    break
        values = system.values[0]
        return values[values > system.eigenvalue_error()] / self.n

    def risk(self, lam: Array, estimators: NDArray[Any], factorise: bool = True) -> Terms:
        """(1, points), with NaN where no route can vouch for it."""
        attempts = [partial(self._by_spectrum, make, lam, estimators) for make in self._makers]
        if self.rows and factorise:
            is_path = len(lam) >= KERNEL_PATH[self.noisy and self.rows.noise is None]
            attempts.insert(int(is_path), partial(self._by_factors, self.rows, lam, estimators))
        return _first_vouched(attempts, len(lam))

    def _by_spectrum(
        self, make: Callable[[], Spectral], lam: Array, estimators: NDArray[Any], points: np.ndarray
    ) -> Terms:
        lam, estimators = lam[points], estimators[points]

        def filters(x: Array) -> Filter:
            if all(isinstance(estimator, Ridge) for estimator in estimators):
                return estimators[0].filter(x, lam[:, None])  # All at once.
            each = [
                estimator.filter(x, own)
                for estimator, own in zip(estimators, lam.tolist(), strict=True)
            ]
            return Filter(*map(np.array, zip(*each, strict=True)))

        risk, error = make().risk(filters, self.noisy)
        return risk.apply(lambda term: np.where(error < GRAM_TRUSTED, term, np.nan))

    def _by_factors(
        self, rows: KernelRows, lam: Array, estimators: NDArray[Any], points: np.ndarray
    ) -> Terms:
        lam, estimators = lam[points], estimators[points]
        found = Terms(*np.full((2 if rows.noise is None else 3, len(lam)), np.nan))
        for k, (own, estimator) in enumerate(zip(lam.tolist(), estimators, strict=True)):
            if (
                own >= 0
                and estimator.is_ridge(own)
                and (risk := rows.ridge_risk(self.n * own, self.noisy))
            ):
                found[k] = risk
        return found

    def measured(
        self, measure: Callable[[Eigensystem, Array], Terms], ridge: Array, through_kernel: bool
    ) -> Terms:
        """A quantity from the eigenvectors, summed over the outputs."""

        def attempt(make: Callable[[], Spectral], points: np.ndarray) -> Terms:
            trusted = make().error(ridge[points], through_kernel) < GRAM_TRUSTED
            return measure(make(), ridge[points]).apply(
                lambda term: np.where(trusted, term.sum(axis=0), np.nan)
            )

        return _first_vouched([partial(attempt, make) for make in self._makers], len(ridge))


def _first_vouched(attempts: Sequence[Callable[[np.ndarray], Terms]], count: int) -> Terms:
    with np.errstate(all="ignore"):
        found = attempts[0](np.arange(count))
        for attempt in attempts[1:]:
            if len(pending := np.flatnonzero(~_is_finite(found))):
                found[pending] = attempt(pending)
    return found[None]


def _is_finite(terms: Terms) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(term) for _, term in terms.items()])


class GeneralFit(Fit):
    """A stack of one trial. While `searching`, what has no digits is NaN, and not refused."""

    def __init__(
        self, routes: Routes, lam: Array, estimators: NDArray[Any], searching: bool = False
    ) -> None:
        super().__init__(Draws(1, None, lambda _: routes.design()), routes.n, routes.n * lam)
        self.routes, self.lam, self.estimators, self.searching = routes, lam, estimators, searching

    @cached_property
    def risk(self) -> Terms:
        return self._checked(
            self.routes.risk(self.lam, self.estimators, factorise=not self.searching)
        )

    def from_eigensystem(
        self, measure: Callable[[Eigensystem, Array], Terms], through_kernel: bool = False
    ) -> Terms:
        return self._checked(self.routes.measured(measure, self.ridge, through_kernel))

    def _checked(self, terms: Terms) -> Terms:
        if not self.searching and len(lost := np.flatnonzero(~_is_finite(terms))):
            raise InputError(
                f"at n = {self.n} and λ = {self.lam[lost[0]]:g} this draw is too near singular "
                "for float64: raise λ"
            )
        return terms
