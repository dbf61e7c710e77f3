"""The second moments A under which risk is measured, where they are not Σ's.

The risk is then (β̂ − β)ᵀA(β̂ − β). A covariance or a table gives A as a whole matrix in the user's
columns. Any other spectrum gives only A's diagonal, along the eigenvectors of Σ.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.components import components, eigenvectors
from ridgesim.model.data import Data
from ridgesim.model.decompose import root_of_matrix
from ridgesim.model.empirical import Covariance, Eigenvalues, Rotated
from ridgesim.model.precision import without_negatives
from ridgesim.model.profile import Listing, Profile
from ridgesim.model.series import Series
from ridgesim.model.signals import Coefficients, Random, Signal, TopK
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
            shift = MatrixShift.of_root(_matrix_root(test, spectrum), test, signal, series)
            return replace(shift, ends_with_mean=isinstance(test, Data))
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
        diagonal, energy = _weighed(test.label, series, profile, length)
        return cls(diagonal, energy, None, unseen, _null_trace(test, spectrum))

    def as_matrix(self, test: Spectrum, signal: Signal, series: Series) -> "MatrixShift":
        """Write the same A, which came from `test`, in the user's columns."""
        spectrum = series.spectrum
        columns = int(spectrum.column_count)
        if isinstance(test, Eigenvalues) and isinstance(spectrum, Eigenvalues):
            values = _typed_at(test, np.arange(1.0, columns + 1))
            return MatrixShift.of_root(np.diag(np.sqrt(values)), test, signal, series)

        vectors = eigenvectors(spectrum)
        root = (vectors * self.diagonal.roots(np.arange(spectrum.rank) + 1)).T
        if self.null_trace:
            on_null_space = _values_past_rank(test, spectrum)
            if np.ptp(on_null_space):
                raise InputError(
                    f"a fit on some columns of {spectrum.label} reaches where Σ is zero, and it is "
                    f"not known how much of {test.label} lies there: give a covariance to test on"
                )
            null_root = on_null_space[0] ** 0.5 * (np.eye(columns) - vectors @ vectors.T)
            root = np.vstack([root, null_root])
        return MatrixShift.of_root(root, test, signal, series)


@dataclass(frozen=True)
class MatrixShift(Shift):
    """A is a whole matrix FᵀF. `signal` is the series of σᵢβᵢ², whose roots have β's signs.

    `ends_with_mean` says that F's last row is the mean of a table of test rows.
    """

    root: Array
    signal: Series
    ends_with_mean: bool = field(default=False, kw_only=True)

    needs_every_column = True

    @staticmethod
    def of_root(root: Array, test: Spectrum, signal: Signal, series: Series) -> "MatrixShift":
        """Find what A sees of Σ's range and null space. `root` is in the training columns."""
        spectrum = series.spectrum
        has_null_part = _rescaling(series) and signal.null_part(spectrum)
        if has_null_part and not isinstance(signal, Coefficients | Random):
            raise _unknown_null_risk(test, signal)

        if signal.is_random:
            beta, outside = components(signal, series)
            leftover = np.zeros((len(beta), len(root))) if outside is None else outside @ root.T
            return ComponentShift.of_parts(root, series, beta, leftover)

        unseen = np.zeros(len(root))
        if has_null_part and isinstance(signal, Coefficients):
            outside = signal.outside(spectrum)
            if isinstance(spectrum, Eigenvalues):
                outside = spectrum.spread(outside)
            unseen = root @ (_rescaling(series) * outside)
        diagonal, energy, null_trace = _on_eigenvectors(root, series, test.label)
        return MatrixShift(diagonal, energy, root, unseen, null_trace, series)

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


@dataclass(frozen=True)
class ComponentShift(MatrixShift):
    """A is a whole matrix, and the bias is a sum over the signal's components.

    `beta` has their coefficients along the eigenvectors, (components, rank). `leftover` is F times
    the rest of each, which no fit learns, (components, rows). It takes the place of `unseen`.
    """

    beta: Array
    leftover: Array

    @classmethod
    def of_parts(cls, root: Array, series: Series, beta: Array, leftover: Array) -> Self:
        diagonal, energy, null_trace = _on_eigenvectors(root, series, "test_spectrum")
        return cls(diagonal, energy, root, np.zeros(len(root)), null_trace, series, beta, leftover)

    @cached_property
    def _form(self) -> tuple[Array, Array]:
        """Return H and c, for which the missed shares q give the risk qᵀHq + 2cᵀq + ‖leftover‖²."""
        root = self.rotated_root
        matrix = (self.beta.T @ self.beta) * (root.T @ root)
        return matrix, (self.beta * (self.leftover @ root)).sum(axis=0)

    def missed(self, shares: Shares, energy: Measure) -> Array:
        spectrum = self.signal.spectrum
        missed = shares(spectrum.at(np.arange(spectrum.rank) + 1))
        matrix, vector = self._form
        return np.vecdot(missed @ matrix + 2 * vector, missed) + np.square(self.leftover).sum()


def _on_eigenvectors(root: Array, series: Series, label: str) -> tuple[Series, Series, float]:
    """Return a whole matrix's `diagonal`, `energy` and `null_trace`."""
    spectrum = series.spectrum
    vectors = eigenvectors(spectrum)
    rotated = root @ vectors
    null_trace = 0.0
    if spectrum.rank < len(vectors):
        null_trace = float(np.square(root - rotated @ vectors.T).sum())
    profile = _listing(Steps(np.square(rotated).sum(axis=0)))
    return *_weighed(label, series, profile, spectrum.rank), null_trace


def _rescaling(series: Series) -> float:
    """Return the factor by which β was multiplied to give it a norm or a power."""
    return math.exp(series.log_scale / 2)


def _weighed(label: str, series: Series, profile: Profile, length: float) -> tuple[Series, Series]:
    """Return the series of Aᵢᵢ and of Aᵢᵢβᵢ², and refuse them if the risk is infinite."""
    diagonal = Series(series.spectrum, power=0).weighed(profile, length)
    energy = series.times(-1).weighed(profile, length)
    for terms, name in ((diagonal.times(1), "Tr(AΣ)"), (energy, "βᵀAβ")):
        if terms.log_total() == math.inf:
            raise InputError(f"the risk under {label} is infinite, as {name} is")
    return diagonal, energy


def _matrix_root(test: Rotated, spectrum: Spectrum) -> Array:
    """Return F with A = FᵀF, with its columns in the order of the training ones.

    A model fitted on a table subtracts that table's mean from every row that it predicts. So for
    a test table, A is its covariance plus δδᵀ, where δ is its mean less the training mean.
    """
    if isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is not None:
        raise InputError("a whole matrix needs the training eigenvalues without multiplicities")
    if test.dimension != spectrum.column_count:
        training = f"{spectrum.label} has {show(spectrum.column_count)}"
        raise InputError(f"{test.label} has {show(test.dimension)} columns, but {training}")
    if isinstance(test, Data) and (test.standardize or spectrum.parameters.get("standardize")):
        raise InputError("two tables would each be standardized in their own way: scale them first")

    order = _column_order(test, spectrum)
    root = root_of_matrix(test.matrix) if isinstance(test, Covariance) else test.factors.root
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
    return Steps.repeated(without_negatives(test.values).astype(float), test.level_sizes)


def _diagonal(test: Spectrum, spectrum: Spectrum) -> tuple[Profile, float]:
    """Return A's diagonal along Σ's eigenvectors, and the index after which it is zero."""
    if isinstance(test, Eigenvalues):
        length = _as_typed(test).length
    elif isinstance(test, Formula) and test.d == math.inf:
        length = spectrum.rank
    else:
        length = test.rank
    if length > spectrum.column_count:
        training = f"{spectrum.label} has {show(spectrum.column_count)}"
        raise InputError(f"{test.label} has d = {show(length)}, but {training}")

    if not isinstance(test, Eigenvalues):
        return test, length
    if not isinstance(spectrum, Eigenvalues):
        return _listing(_as_typed(test)), length

    # Sort the pieces as their training eigenvalues are sorted, with Σ's null space last.
    values, sizes, level = _paired_pieces(test, spectrum)
    order = np.argsort(spectrum.places[level], kind="stable")
    return _listing(Steps.repeated(values[order], sizes[order])), spectrum.rank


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
    if spectrum.rank == spectrum.column_count:
        return 0.0
    if not isinstance(test, Eigenvalues):
        return math.exp(Series(test).log_sums([spectrum.rank, spectrum.column_count])[0])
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
    if isinstance(signal, Random):
        return _null_trace(test, spectrum)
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

    values = _values_past_rank(test, spectrum)
    if isinstance(signal, TopK):
        return float(values[: int(signal.k - spectrum.rank)].sum())
    if not len(values) or (values != values[0]).any():
        raise _unknown_null_risk(test, signal)
    return float(values[0] * signal.null_part(spectrum))


def _typed_at(test: Eigenvalues, i: Array) -> Array:
    typed = _as_typed(test)
    return np.where(i <= typed.length, typed.at(i.clip(max=typed.length)), 0)


def _values_past_rank(test: Spectrum, spectrum: Spectrum) -> Array:
    """Return a diagonal A on the eigenvectors of Σ's null space."""
    i = np.arange(spectrum.rank, spectrum.column_count) + 1
    return _typed_at(test, i) if isinstance(test, Eigenvalues) else test.at(i)


def _unknown_null_risk(test: Spectrum, signal: Signal) -> InputError:
    return InputError(
        f"{signal.label} has a part where Σ is zero, and it is not known how much of "
        f"{test.label} lies there: give coefficients, and a covariance to test on"
    )
