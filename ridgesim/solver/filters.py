"""The estimators that are fitted at one n, each as a function of the eigenvalues of XXᵀ."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ridgesim.estimators.base import Estimator, Filter
from ridgesim.estimators.ridge import Ridge
from ridgesim.numerics.floats import TINY, Array, Indices, objects

RIDGE = Ridge()


@dataclass(frozen=True)
class Filters:
    """Point k fits `estimators[k]` with the penalty `lam[k]` to n rows.

    `is_ridge` marks the points whose estimator is only ridge at its λ. `tau` is each point's
    τ, which only predictions at single rows need.
    """

    n: int
    lam: Array
    estimators: NDArray[Any]
    is_ridge: NDArray[np.bool_]
    tau: Array | None = None

    @classmethod
    def of_ridge(cls, n: int, lam: Array) -> Self:
        return cls(n, lam, objects([RIDGE]).repeat(len(lam)), np.full(len(lam), True))

    @classmethod
    def of_estimator(cls, n: int, lam: Array, estimator: Estimator) -> Self:
        is_ridge = np.array([estimator.checked_is_ridge(penalty) for penalty in lam.tolist()], bool)
        return cls(n, lam, objects([estimator]).repeat(len(lam)), is_ridge)

    def __len__(self) -> int:
        return len(self.lam)

    def __getitem__(self, points: Indices) -> Self:
        tau = None if self.tau is None else self.tau[points]
        return type(self)(
            self.n, self.lam[points], self.estimators[points], self.is_ridge[points], tau
        )

    @property
    def ridge(self) -> Array:
        """ζ = nλ at each point."""
        return self.n * self.lam

    @property
    def is_nonnegative_ridge(self) -> NDArray[np.bool_]:
        """Mark the points that are ridge at λ ≥ 0, which a Cholesky factor can solve."""
        return self.is_ridge & (self.lam >= 0)

    def at(self, eigenvalues: Array) -> Filter:
        """Return φ and ψ as (…, points, rank), for eigenvalues of XXᵀ with the shape (…, rank)."""
        x = eigenvalues / self.n
        with np.errstate(divide="ignore", invalid="ignore"):
            phi, psi = RIDGE.filter(x[..., None, :], self.lam[:, None])  # type: ignore[arg-type]
        for k in np.flatnonzero(~self.is_ridge).tolist():
            estimator = self.estimators[k]
            phi[..., k, :], psi[..., k, :] = estimator.checked_filter(x, float(self.lam[k]))
        return Filter(phi, psi)

    def relative_psi(self, eigenvalues: Array) -> Array:
        """Return ψ over its largest size at each point, with the shape that `at` gives.

        For ridge ψ = λ/(x + λ). The λ on top cancels, so this has a limit at λ = 0.
        """
        x = eigenvalues / self.n
        with np.errstate(divide="ignore"):
            psi = 1 / (x[..., None, :] + self.lam[:, None])
        for k in np.flatnonzero(~self.is_ridge).tolist():
            psi[..., k, :] = self.estimators[k].checked_relative_psi(x, float(self.lam[k]))
        return psi / np.abs(psi).max(axis=-1, keepdims=True, initial=0)

    def sensitivity(self, eigenvalues: Array, errors: Array, exact: Filter | None = None) -> Array:
        """Return the relative change, (…, points), that errors in the eigenvalues make to φ and ψ.

        It is large near a pole of the filter, and late in a gradient flow. `exact` is what `at`
        gives for the eigenvalues, if that is known already.
        """
        exact = exact or self.at(eigenvalues)
        change = np.zeros((*eigenvalues.shape[:-1], len(self)))
        for before, after in zip(exact, self.at(eigenvalues + errors), strict=True):
            largest_change = np.abs(after - before).max(axis=-1, initial=0)
            change += largest_change / np.abs(before).max(axis=-1, initial=TINY)
        return change
