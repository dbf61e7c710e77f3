"""A signal as a sum of components, each of which gets its own random sign.

With β = Σ sₖβₖ for independent signs sₖ, the mean of any quadratic form βᵀEβ is Σ βₖᵀEβₖ. So the
mean bias is the sum of the biases of the components, each fitted as a target of its own. A fixed
signal has a single component.
"""

import math
from typing import NamedTuple

import numpy as np

from ridgesim.model.empirical import Eigenvalues, Rotated
from ridgesim.model.series import Series
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array


class Components(NamedTuple):
    """The βₖ, written out for a finite d.

    `inside` is their part along Σ's eigenvectors, (components, rank). `outside` is their part in
    Σ's null space, (components, the user's columns). That is None if there is no such part, or if
    the signal does not say where in the null space it lies.
    """

    inside: Array
    outside: Array | None = None


def components(signal: Signal, series: Series) -> Components:
    """Write out the components of a signal. `series` holds its σᵢβᵢ², after any rescaling."""
    spectrum = series.spectrum
    in_columns = signal.in_columns(spectrum)
    if in_columns is None or series.log_scale == -math.inf:
        beta = along_eigenvectors(series, spectrum.rank)
        return Components(_single_coordinates(beta) if signal.is_random else beta[None])

    beta = in_columns * math.exp(series.log_scale / 2)
    rows = _single_coordinates(beta) if signal.is_random else beta[None]
    vectors = eigenvectors(spectrum)
    inside = rows @ vectors
    return Components(inside, rows - inside @ vectors.T if signal.null_part(spectrum) else None)


def along_eigenvectors(series: Series, count: float) -> Array:
    """Return a signal's first βᵢ, given the series of its σᵢβᵢ²."""
    i = np.arange(count) + 1
    return series.roots(i) / np.sqrt(series.spectrum.at(i))


def _single_coordinates(beta: Array) -> Array:
    """Return the rows of diag(β) that are not zero, or one row of zeros."""
    used = np.flatnonzero(beta) if beta.any() else np.zeros(1, np.intp)
    rows = np.zeros((len(used), len(beta)))
    rows[np.arange(len(used)), used] = beta[used]
    return rows


def eigenvectors(spectrum: Spectrum) -> Array:
    """Return Σ's eigenvectors in the user's columns, (columns, rank), even for a diagonal Σ."""
    if spectrum.basis is not None:
        return spectrum.basis
    if not isinstance(spectrum, Eigenvalues):
        return np.eye(int(spectrum.rank))
    return np.eye(int(spectrum.column_count))[:, spectrum.columns]


def covariance_root(spectrum: Spectrum) -> Array:
    """Return L with Σ = LᵀL, whose rows lie along the eigenvectors: (rank, the user's columns)."""
    if isinstance(spectrum, Rotated):
        return spectrum.factors.root
    return (eigenvectors(spectrum) * np.sqrt(spectrum.at(np.arange(spectrum.rank) + 1))).T
