"""The laws of z, all with mean 0 and identity covariance. A new one is a class here."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ridgesim.errors import InputError
from ridgesim.model.abilities import NO_LIMITS, Ability, Declaration
from ridgesim.model.kind import Kind, Number
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure

Freedom = Annotated[Number, Field(gt=2)]
GAUSSIAN_KURTOSIS = 3.0
"""E z⁴ for a standard normal z."""
TRAPEZOID_STEP = 0.4
TRAPEZOID_REACH = 150
"""The law of a row's scale is held at so many steps on either side of its mode."""
UNMET = 1e-9
"""A row scale that a trial meets with less than this chance is left out."""

NOT_GAUSSIAN = Declaration(
    "a design other than `gaussian`, `rows` and `held_out`", lacks=(Ability.MATCHING_LABELS,)
)


class Design(Kind):
    """The distribution of z, where a row of features is x = Σ^(1/2)z.

    To add one, subclass this, define `fill`, and set `kurtosis`. Each annotated attribute becomes a
    parameter.

    `kurtosis` is the fourth moment E z⁴ of one coordinate, which is 3 for a Gaussian. Set it to a
    number, or make it a property if it depends on a parameter. With it, a few blocks can stand for
    all the weak features, and the offset at finite n can be predicted. With the default of None
    every feature is drawn, so d must be finite.
    """

    kurtosis: ClassVar[float | None] = None
    scales_rows: ClassVar[bool] = False
    """Whether each row of independent coordinates is then multiplied by `row_scales`."""
    fixed_norm: ClassVar[bool] = False
    """Whether those scales give every row the norm √d."""
    finite: ClassVar[bool] = False
    """Whether d must be finite."""
    has_coordinates: ClassVar[bool] = True
    """Whether it is a law of z, which `fill` draws. If not, it has a setting of its own."""
    nanoseconds: ClassVar[float] = 7
    """Roughly what one coordinate costs to draw, for planning."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Refuse a `kurtosis` that is a method, as it is read without being called."""
        super().__pydantic_init_subclass__(**options)
        if callable(vars(cls).get("kurtosis")):
            raise InputError(
                f"{cls.__name__}.kurtosis is a method: set it to a number, as in kurtosis = 2.4, "
                "or write @property above it"
            )

    def fill(self, rng: Generator, out: Array) -> None:
        """Overwrite every entry of the contiguous array `out` with a random coordinate of z.

        The coordinates must be independent and symmetric about 0, with variance 1. `out` may have
        any shape. Draw only from `rng`, so that a seed gives the same trials again.
        """
        raise NotImplementedError

    @property
    def gaussian(self) -> bool:
        """Say whether the coordinates, before any row scale, are standard normal."""
        return type(self).fill is Gaussian.fill

    @property
    def declaration(self) -> Declaration:
        """Say what it lacks."""
        return NO_LIMITS if type(self) is Gaussian else NOT_GAUSSIAN

    def row_scales(self, rng: Generator, norms: Array, drawn: float, dimension: float) -> Array:
        """Return each row's factor, given its squared norm over the `drawn` coordinates.

        `norms` is (rows,). A whole row has `dimension` coordinates.
        """
        raise NotImplementedError

    def scale_law(self, n: float) -> Measure | None:
        """Return a few squared row scales, with probabilities, that n rows cannot tell from theirs.

        It is None if the rows are scaled in a way that is not known.
        """
        if self.scales_rows and not self.fixed_norm:
            return None
        return Measure(np.ones(1), np.ones(1))

    def mixes(self, spectrum: Spectrum) -> bool:
        """Say whether z's law changes when it is written along Σ's eigenvectors."""
        return not self.gaussian and spectrum.basis is not None

    def fill_eigenbasis(self, rng: Generator, out: Array, spectrum: Spectrum) -> None:
        """Draw rows of z along the eigenvectors into `out`, (rows, rank), where `mixes`."""
        assert spectrum.basis is not None
        z = np.empty((len(out), len(spectrum.basis)))
        self.fill(rng, z)
        np.matmul(z, spectrum.basis, out=out)

    def require(self, spectrum: Spectrum) -> None:
        """Refuse a spectrum on which this design does not exist."""
        if self.finite and spectrum.rank == math.inf:
            raise InputError(f"{self.kind} needs a finite d, but {spectrum.label} has d = inf")


def random_signs(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw independent signs, one from each random bit."""
    size = math.prod(shape)
    words = rng.bit_generator.random_raw(size // 64 + 1).astype("<u8", copy=False)
    bits = np.unpackbits(words.view(np.uint8), count=size).view(np.int8)
    bits += bits
    bits -= 1
    return bits.reshape(shape)


class Gaussian(Design):
    """Independent standard normal coordinates.

    Examples
    --------
    >>> Gaussian().kurtosis
    3.0
    """

    kind = "gaussian"
    kurtosis = GAUSSIAN_KURTOSIS

    def fill(self, rng: Generator, out: Array) -> None:
        rng.standard_normal(out=out)


class Rademacher(Design):
    """Independent random signs, +1 or −1.

    Examples
    --------
    >>> Rademacher().kurtosis
    1.0
    """

    kind = "rademacher"
    kurtosis = 1.0
    nanoseconds = 1

    def fill(self, rng: Generator, out: Array) -> None:
        out[...] = random_signs(rng, out.shape)


class Uniform(Design):
    """Independent, uniform on [−√3, √3].

    Examples
    --------
    >>> Uniform().kurtosis
    1.8
    """

    kind = "uniform"
    kurtosis = 1.8
    nanoseconds = 2

    def fill(self, rng: Generator, out: Array) -> None:
        rng.random(out=out)
        out -= 0.5
        out *= math.sqrt(12)


class Laplace(Design):
    """Independent, with density ∝ exp(−√2·abs(z)).

    Examples
    --------
    >>> Laplace().kurtosis
    6.0
    """

    kind = "laplace"
    kurtosis = 6.0
    nanoseconds = 4

    def fill(self, rng: Generator, out: Array) -> None:
        rng.standard_exponential(out=out)
        out *= random_signs(rng, out.shape)
        out *= math.sqrt(0.5)


class LogConcave(Design):
    """Independent, with density ∝ exp(−abs(z/s)^shape); shape ≥ 1.

    Parameters
    ----------
    shape
        1 is the Laplace law, 2 the Gaussian, and a large one nearly uniform.

    Examples
    --------
    >>> round(LogConcave(2).kurtosis, 9)
    3.0
    """

    kind = "log_concave"
    nanoseconds = 18
    shape: Annotated[Number, Field(ge=1)] = 4.0

    def _moment(self, order: int) -> float:
        """Return E z^order at s = 1, for an even order."""
        ratio = math.gamma(1 + (order + 1) / self.shape) / math.gamma(1 + 1 / self.shape)
        return ratio / (order + 1)

    def fill(self, rng: Generator, out: Array) -> None:
        # A uniform variable on ±G^(1/shape), with G ~ Gamma(1 + 1/shape), has this density.
        rng.standard_gamma(1 + 1 / self.shape, out=out)
        out **= 1 / self.shape
        half_width = self._moment(2) ** -0.5
        out *= rng.uniform(-half_width, half_width, out.shape)

    @property
    def kurtosis(self) -> float:  # type: ignore[override]
        return self._moment(4) / self._moment(2) ** 2


class Sphere(Gaussian):
    """Uniform on the sphere of radius √d. It needs a finite d.

    Examples
    --------
    >>> simulate(Isotropic(d=8), TopK(1), 1, design=Sphere(), trials=2).variance.round(9).tolist()
    [0.125, 0.125]
    """

    kind = "sphere"
    finite = True
    scales_rows = True
    fixed_norm = True

    def row_scales(self, rng: Generator, norms: Array, drawn: float, dimension: float) -> Array:
        if dimension > drawn:
            norms = norms + rng.chisquare(dimension - drawn, len(norms))
        return np.sqrt(max(dimension, drawn) / norms)


class StudentT(Design):
    """Independent, heavy-tailed; dof > 2. It needs a finite d, and every column is drawn.

    Parameters
    ----------
    dof
        The degrees of freedom. Fewer give heavier tails.

    Examples
    --------
    >>> simulate(PowerLaw(2, d=50), TopK(5), 10, design=StudentT(5)).design[0]
    'student_t(dof=5)'
    """

    kind = "student_t"
    finite = True
    nanoseconds = 25
    dof: Freedom

    def fill(self, rng: Generator, out: Array) -> None:
        np.multiply(rng.standard_t(self.dof, out.shape), math.sqrt(1 - 2 / self.dof), out=out)


class MultivariateT(Gaussian):
    """A Gaussian row times one heavy-tailed scale; dof > 2. The theory fails for it.

    Parameters
    ----------
    dof
        The degrees of freedom. Fewer give heavier tails.

    Examples
    --------
    >>> simulate(PowerLaw(2, d=50), TopK(5), 10, design=MultivariateT(5)).design[0]
    'multivariate_t(dof=5)'
    """

    kind = "multivariate_t"
    scales_rows = True
    dof: Freedom

    def row_scales(self, rng: Generator, norms: Array, drawn: float, dimension: float) -> Array:
        return np.sqrt((self.dof - 2) / rng.chisquare(self.dof, len(norms)))

    def scale_law(self, n: float) -> Measure:
        """Use the trapezoid rule in t = log(χ²/dof), which has 8 digits for smooth functions."""
        half_dof = self.dof / 2
        step = TRAPEZOID_STEP * min(1, 1.4 * half_dof**-0.5)  # The law narrows as dof grows.
        t = step * np.arange(-TRAPEZOID_REACH, TRAPEZOID_REACH)
        density = np.exp(half_dof * (t - np.expm1(t)))

        is_met = density > UNMET * density.sum() / n
        squared_scales = (1 - 1 / half_dof) * np.exp(-t[is_met])
        return Measure(squared_scales, density[is_met] / density[is_met].sum())
