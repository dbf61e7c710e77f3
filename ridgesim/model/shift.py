"""The second moments A under which risk is measured, where they are not Σ's."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.decompose import covariance_root
from ridgesim.model.empirical import Covariance, Eigenvalues, Rotated
from ridgesim.model.population import Data
from ridgesim.model.precision import without_negatives
from ridgesim.model.profile import Listing, Profile
from ridgesim.model.series import Series
from ridgesim.model.signals import Coefficients, Signal
from ridgesim.model.spectra import Formula, Isotropic
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.numerics.floats import Array
from ridgesim.values import show


@dataclass(frozen=True)
class Shift:
    """`diagonal` is the series of Aᵢᵢ along Σ's eigenvectors, and `energy` that of Aᵢᵢβᵢ².

    If A is a whole matrix FᵀF, `root` is F in the user's columns. β's part in Σ's null space is
    never learned: `unseen` is F times it, or otherwise the root of the risk that it adds.
    """

    diagonal: Series
    energy: Series
    root: Array | None
    unseen: Array

    @classmethod
    def of(cls, test: Spectrum, spectrum: Spectrum, signal: Signal, series: Series) -> Self:
        """`series` is the signal's."""
        null = signal.null_part(spectrum) * math.exp(series.log_scale)
        outside = None
        if null and isinstance(signal, Coefficients):
            outside = signal.outside(spectrum) * math.exp(series.log_scale / 2)
        if isinstance(test, Rotated):
            root = _root(test, spectrum)
            values = np.square(root @ eigenvectors(spectrum)).sum(axis=0)
            profile, length = _listing(Steps(values)), spectrum.rank
            unseen = (
                root @ outside if outside is not None else None if null else np.zeros(len(root))
            )
        else:
            root, (profile, length, on_null) = None, _diagonal(test, spectrum, outside)
            known = null if isinstance(test, Isotropic) or not null else on_null
            unseen = None if known is None else np.array([known**0.5])
        if unseen is None:
            raise InputError(
                f"{signal.label} has a part where Σ is zero, and it is not known how much of "
                f"{test.label} lies there: give coefficients, and a covariance to test on"
            )
        diagonal, energy = (
            own.weighed(profile, length) for own in (Series(spectrum, 0), series.times(-1))
        )
        for own, name in ((diagonal.times(1), "Tr(AΣ)"), (energy, "βᵀAβ")):
            if own.log_total() == math.inf:
                raise InputError(f"the risk under {test.label} is infinite, as {name} is")
        return cls(diagonal, energy, root, unseen)


def eigenvectors(spectrum: Spectrum) -> Array:
    """In the user's columns, even for a diagonal Σ."""
    if spectrum.basis is not None:
        return spectrum.basis
    if isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is None:
        return np.eye(len(spectrum.values))[:, spectrum.order]
    return np.eye(int(spectrum.rank))


def _columns(spectrum: Spectrum) -> float:
    listed = isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is None
    return len(spectrum.parameters["values"]) if listed else spectrum.dimension


def _root(test: Rotated, spectrum: Spectrum) -> Array:
    if test.dimension != _columns(spectrum):
        own = f"{spectrum.label} has {show(float(_columns(spectrum)))}"
        raise InputError(f"{test.label} has {show(test.dimension)} columns, but {own}")
    if isinstance(test, Data) and (test.standardize or spectrum.parameters.get("standardize")):
        raise InputError("two tables would each be standardized in their own way: scale them first")
    if isinstance(spectrum, Eigenvalues) and spectrum.multiplicities is not None:
        raise InputError("a whole matrix needs the training eigenvalues without multiplicities")
    root = covariance_root(test.matrix) if isinstance(test, Covariance) else test.factors.root
    names, theirs = test.headings, spectrum.parameters.get("headings")
    if not (names and theirs and set(names) & set(theirs)):
        return root
    if strays := set(names) - set(theirs):
        raise InputError(f"{spectrum.label} has no column {', '.join(sorted(strays))}")
    return root[:, [names.index(name) for name in theirs]]


def _listing(steps: Steps) -> Profile:
    with np.errstate(divide="ignore"):
        return Listing(Steps(np.log(steps.values), steps.ends))


def _diagonal(
    test: Spectrum, spectrum: Spectrum, outside: Array | None
) -> tuple[Profile, float, float | None]:
    """A's diagonal along the eigenvectors, its length, and the risk of `outside` if known."""
    if isinstance(test, Eigenvalues):
        counts = test.level_sizes
        typed = Steps(
            without_negatives(test.values).astype(float),
            None if (counts == 1).all() else np.cumsum(counts),
        )
        length = typed.length
    else:
        length = spectrum.rank if isinstance(test, Formula) and test.d == math.inf else test.rank
    room = spectrum.level_sizes.sum() if isinstance(spectrum, Eigenvalues) else spectrum.dimension
    if length > room:
        raise InputError(
            f"{test.label} has d = {show(length)}, but {spectrum.label} has {show(float(room))}"
        )
    if not isinstance(test, Eigenvalues):
        return test, length, None
    if not isinstance(spectrum, Eigenvalues):
        return _listing(typed), length, None
    # Both are in the user's order. Cut them into pieces on which each is constant, and sort those.
    own_ends = np.cumsum(spectrum.level_sizes)
    ends = np.union1d(own_ends, np.cumsum(counts))
    sizes, level = np.diff(ends, prepend=0), np.searchsorted(own_ends, ends)
    values = np.where(ends <= length, typed.at(ends.clip(1, length)), 0)
    place = np.full(len(own_ends), len(own_ends))
    place[spectrum.order] = np.arange(len(spectrum.order))
    pieces = np.argsort(place[level], kind="stable")
    on_null = None
    if outside is not None:
        on_null = float(values * sizes @ (outside**2 / spectrum.level_sizes.clip(min=1))[level])
    sorted_ends = None if (sizes == 1).all() else np.cumsum(sizes[pieces])
    return _listing(Steps(values[pieces], sorted_ends)), spectrum.rank, on_null
