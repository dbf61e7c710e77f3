"""The second moments A under which risk is measured, where they are not Σ's.

The risk is then (β̂ − β)ᵀA(β̂ − β). A covariance or a table gives A as a whole matrix in the user's
columns. Any other spectrum gives only A's diagonal, along the eigenvectors of Σ.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.data import Data
from ridgesim.model.decompose import covariance_root
from ridgesim.model.empirical import Covariance, Eigenvalues, Rotated
from ridgesim.model.precision import without_negatives
from ridgesim.model.profile import Listing, Profile
from ridgesim.model.series import Series
from ridgesim.model.signals import Coefficients, Signal, TopK
from ridgesim.model.spectra import Formula, Isotropic
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.model.test_covariance import Shares, TestCovariance
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure

SHIFT = Declaration(
    "`test_spectrum`",
    needs=(Ability.OTHER_TEST_ROWS, Ability.TEST_COORDINATES),
    lacks=OF_PLAIN_RIDGE,
)


@dataclass(frozen=True)
class Shift(TestCovariance):
    """A test covariance other than Σ. `TestCovariance` describes the attributes."""

    diagonal: Series
    energy: Series
    root: Array | None
    unseen: Array
    null_trace: float

    @staticmethod
    def of(test: Spectrum, spectrum: Spectrum, signal: Signal, series: Series) -> "Shift":
        """Line `test` up with the training `spectrum`. `series` holds the signal's σᵢβᵢ²."""
        if isinstance(test, Rotated):
            return MatrixShift.lined_up(test, spectrum, signal, series)
        return DiagonalShift.lined_up(test, spectrum, signal, series)


@dataclass(frozen=True)
class DiagonalShift(Shift):
    """A has the eigenvectors of Σ."""

    @classmethod
    def lined_up(cls, test: Spectrum, spectrum: Spectrum, signal: Signal, series: Series) -> Self:
        profile, length = _diagonal(test, spectrum)
        unseen = np.zeros(1)
        if _rescaling(series) and signal.null_part(spectrum):
            unseen = _rescaling(series) * np.sqrt([_null_risk(test, spectrum, signal)])
        diagonal, energy = _weighed(test, series, profile, length)
        return cls(diagonal, energy, None, unseen, _null_trace(test, spectrum))


@dataclass(frozen=True)
class MatrixShift(Shift):
    """A is a whole matrix FᵀF. `signal` is the series of σᵢβᵢ², whose roots have β's signs.

    `ends_with_mean` says that F's last row is the mean of a table of test rows.
    """

    root: Array
    signal: Series
    ends_with_mean: bool = False

    needs_every_column = True

    @classmethod
    def lined_up(cls, test: Rotated, spectrum: Spectrum, signal: Signal, series: Series) -> Self:
        """Put A in the training columns, and find what it sees of Σ's range and null space."""
        root = _matrix_root(test, spectrum)
        unseen = np.zeros(len(root))
        if _rescaling(series) and signal.null_part(spectrum):
            if not isinstance(signal, Coefficients):
                raise _unknown_null_risk(test, signal)
            unseen = root @ (_rescaling(series) * signal.outside(spectrum))

        vectors = eigenvectors(spectrum)
        rotated = root @ vectors
        null_trace = 0.0
        if spectrum.rank < len(vectors):
            null_trace = float(np.square(root - rotated @ vectors.T).sum())

        profile = _listing(Steps(np.square(rotated).sum(axis=0)))
        diagonal, energy = _weighed(test, series, profile, spectrum.rank)
        return cls(diagonal, energy, root, unseen, null_trace, series, isinstance(test, Data))

    @cached_property
    def rotated_root(self) -> Array:
        """Return F along Σ's eigenvectors, (rows, rank)."""
        return self.root @ eigenvectors(self.signal.spectrum)

    def missed(self, shares: Shares, energy: Measure) -> Array:
        spectrum = self.signal.spectrum
        i = np.arange(spectrum.rank) + 1
        sigma = spectrum.at(i)
        beta = self.signal.roots(i) / np.sqrt(sigma)
        errors = (shares(sigma) * beta) @ self.rotated_root.T + self.unseen
        return np.square(errors).sum(axis=1)


def _rescaling(series: Series) -> float:
    """Return the factor by which β was multiplied to give it a norm or a power."""
    return math.exp(series.log_scale / 2)


def _weighed(
    test: Spectrum, series: Series, profile: Profile, length: float
) -> tuple[Series, Series]:
    """Return the series of Aᵢᵢ and of Aᵢᵢβᵢ², and refuse them if the risk is infinite."""
    diagonal = Series(series.spectrum, power=0).weighed(profile, length)
    energy = series.times(-1).weighed(profile, length)
    for terms, name in ((diagonal.times(1), "Tr(AΣ)"), (energy, "βᵀAβ")):
        if terms.log_total() == math.inf:
            raise InputError(f"the risk under {test.label} is infinite, as {name} is")
    return diagonal, energy


def eigenvectors(spectrum: Spectrum) -> Array:
    """Return Σ's eigenvectors in the user's columns, (columns, rank), even for a diagonal Σ."""
    if spectrum.basis is not None:
        return spectrum.basis
    if isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is None:
        return np.eye(len(spectrum.values))[:, spectrum.order]
    return np.eye(int(spectrum.rank))


def _columns(spectrum: Spectrum) -> float:
    """Count the coordinates of x as the user gave them, with those whose variance is zero."""
    if isinstance(spectrum, Eigenvalues):
        return float(spectrum.level_sizes.sum())
    return spectrum.dimension


def _matrix_root(test: Rotated, spectrum: Spectrum) -> Array:
    """Return F with A = FᵀF, with its columns in the order of the training ones.

    A model fitted on a table subtracts that table's mean from every row that it predicts. So for
    a test table, A is its covariance plus δδᵀ, where δ is its mean less the training mean.
    """
    if isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is not None:
        raise InputError("a whole matrix needs the training eigenvalues without multiplicities")
    if test.dimension != _columns(spectrum):
        training = f"{spectrum.label} has {show(_columns(spectrum))}"
        raise InputError(f"{test.label} has {show(test.dimension)} columns, but {training}")
    if isinstance(test, Data) and (test.standardize or spectrum.parameters.get("standardize")):
        raise InputError("two tables would each be standardized in their own way: scale them first")

    order = _column_order(test, spectrum)
    root = covariance_root(test.matrix) if isinstance(test, Covariance) else test.factors.root
    if not isinstance(test, Data):
        return root[:, order]
    return np.vstack([root[:, order], _mean_shift(test.features[:, order], spectrum)])


def _column_order(test: Rotated, spectrum: Spectrum) -> list[int] | slice:
    """Return the test column for each training one: by name if they share names, else by place."""
    test_names = test.headings or ()
    training_names = spectrum.parameters.get("headings", ())
    if not set(test_names) & set(training_names):
        return slice(None)
    if strays := set(test_names) - set(training_names):
        raise InputError(f"{spectrum.label} has no column {', '.join(sorted(strays))}")
    return [test_names.index(name) for name in training_names]


def _mean_shift(test_rows: Array, spectrum: Spectrum) -> Array:
    """Return the mean of the test rows less the training mean, which is 0 unless Σ is a table's."""
    if not isinstance(spectrum, Data):
        return test_rows.mean(axis=0, dtype=float)
    # Subtracting a row first keeps the digits of a small shift between two large means.
    origin = spectrum.features[0].astype(float)
    return (test_rows - origin).mean(axis=0) - (spectrum.features - origin).mean(axis=0)


def _listing(steps: Steps) -> Profile:
    with np.errstate(divide="ignore"):
        return Listing(Steps(np.log(steps.values), steps.ends))


def _as_typed(test: Eigenvalues) -> Steps:
    """Return the test values in the order in which the user typed them, with their zeros."""
    counts = test.level_sizes
    ends = None if (counts == 1).all() else np.cumsum(counts)
    return Steps(without_negatives(test.values).astype(float), ends)


def _diagonal(test: Spectrum, spectrum: Spectrum) -> tuple[Profile, float]:
    """Return A's diagonal along Σ's eigenvectors, and the index after which it is zero."""
    if isinstance(test, Eigenvalues):
        length = _as_typed(test).length
    elif isinstance(test, Formula) and test.d == math.inf:
        length = spectrum.rank
    else:
        length = test.rank
    if length > _columns(spectrum):
        training = f"{spectrum.label} has {show(_columns(spectrum))}"
        raise InputError(f"{test.label} has d = {show(length)}, but {training}")

    if not isinstance(test, Eigenvalues):
        return test, length
    if not isinstance(spectrum, Eigenvalues):
        return _listing(_as_typed(test)), length

    # Sort the pieces as their training eigenvalues are sorted, with Σ's null space last.
    values, sizes, level = _paired_pieces(test, spectrum)
    place = np.full(len(spectrum.values), len(spectrum.values))
    place[spectrum.order] = np.arange(len(spectrum.order))
    order = np.argsort(place[level], kind="stable")
    ends = None if (sizes == 1).all() else np.cumsum(sizes[order])
    return _listing(Steps(values[order], ends)), spectrum.rank


def _paired_pieces(test: Eigenvalues, spectrum: Eigenvalues) -> tuple[Array, Array, np.ndarray]:
    """Cut two typed lists into pieces on which both are constant.

    Returns each piece's test value, its number of coordinates, and its row in the training list.
    """
    typed = _as_typed(test)
    training_ends = np.cumsum(spectrum.level_sizes)
    ends = np.union1d(training_ends, np.cumsum(test.level_sizes))
    values = np.where(ends <= typed.length, typed.at(ends.clip(1, typed.length)), 0)
    return values, np.diff(ends, prepend=0), np.searchsorted(training_ends, ends)


def _null_trace(test: Spectrum, spectrum: Spectrum) -> float:
    """Return Σ Aᵢᵢ over Σ's null space, for a diagonal A."""
    if spectrum.rank == _columns(spectrum):
        return 0.0
    if not isinstance(test, Eigenvalues):
        return math.exp(Series(test).log_sums([spectrum.rank, _columns(spectrum)])[0])
    if isinstance(spectrum, Eigenvalues):
        values, sizes, level = _paired_pieces(test, spectrum)
        return float((values * sizes)[~np.isin(level, spectrum.order)].sum())
    typed = _as_typed(test)
    return float(typed.at(np.arange(spectrum.rank, typed.length) + 1).sum())


def _null_risk(test: Spectrum, spectrum: Spectrum, signal: Signal) -> float:
    """Return Σ Aᵢᵢβᵢ² over Σ's null space, for a diagonal A and before β is rescaled.

    The null space holds the eigenvectors after the rank. Typed zeros keep the order in which they
    were typed. A matrix does not say which null eigenvector is which, so coefficients in its
    columns have a known risk only if A is the same on all of them.
    """
    if isinstance(test, Formula) and test.d == math.inf:
        if not isinstance(test, Isotropic):
            raise _unknown_null_risk(test, signal)
        return signal.null_part(spectrum)

    if isinstance(spectrum, Eigenvalues) and isinstance(signal, Coefficients):
        beta_squared = signal.outside(spectrum) ** 2 / spectrum.level_sizes.clip(min=1)
        if isinstance(test, Eigenvalues):
            values, sizes, level = _paired_pieces(test, spectrum)
            return float(values * sizes @ beta_squared[level])
        is_null = ~np.isin(np.arange(len(beta_squared)), spectrum.order)
        edges = spectrum.rank + np.append(0, np.cumsum(spectrum.level_sizes[is_null]))
        return float(np.exp(Series(test).log_sums(edges)) @ beta_squared[is_null])

    i = np.arange(spectrum.rank, spectrum.dimension) + 1
    if isinstance(test, Eigenvalues):
        typed = _as_typed(test)
        values = np.where(i <= typed.length, typed.at(i.clip(max=typed.length)), 0)
    else:
        values = test.at(i)
    if isinstance(signal, TopK):
        return float(values[i <= signal.k].sum())
    if not len(values) or (values != values[0]).any():
        raise _unknown_null_risk(test, signal)
    return float(values[0] * signal.null_part(spectrum))


def _unknown_null_risk(test: Spectrum, signal: Signal) -> InputError:
    return InputError(
        f"{signal.label} has a part where Σ is zero, and it is not known how much of "
        f"{test.label} lies there: give coefficients, and a covariance to test on"
    )
