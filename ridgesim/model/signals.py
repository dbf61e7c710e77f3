"""The signals β. Each becomes, on a given spectrum, the series of its bᵢ² = σᵢβᵢ²."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError, blame
from ridgesim.model.empirical import NULL_SHARE, Eigenvalues, Rotated
from ridgesim.model.kind import Headings, InIndex, Kind, NonNegative, Number, Vector, Whole
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.model.typed_profile import typed_signal
from ridgesim.numerics.floats import HUGE, TINY, Array

Order = Annotated[Number, Field(ge=-100, le=100)]
SMALLEST_VALUE = 1e-140
LARGEST_VALUE = 1e140
"""The largest coefficient lies between these, so that sums of squares stay within float64."""


class Signal(Kind):
    """The true coefficients β, rescaled if wanted so that ‖β‖₂ = `norm` or βᵀΣβ = `power`.

    With `random`, the coefficients get independent random signs. `SignalFormula` or `Coefficients`
    can give most signals. To add another, subclass this and define `shape`.
    """

    norm: NonNegative | None = Field(default=None, kw_only=True)
    power: NonNegative | None = Field(default=None, kw_only=True)
    random: bool = Field(default=False, kw_only=True)

    @property
    def is_random(self) -> bool:
        """Say whether β's coordinates get independent random signs."""
        return self.random

    def in_columns(self, spectrum: Spectrum) -> Array | None:
        """Return β before rescaling, in the user's columns, unless it is on the eigenvectors."""
        return None

    def shape(self, spectrum: Spectrum) -> Series:
        """Return each eigenvector's share σᵢβᵢ² of βᵀΣβ, before any rescaling, as a `Series`.

        For example, `Series(spectrum, power=1, decay=2)` has the terms σᵢ·i⁻², which is βᵢ = 1/i.
        """
        raise NotImplementedError

    def null_part(self, spectrum: Spectrum) -> float:
        """Return the part of ‖β‖₂² in Σ's null space, before rescaling. No fit can learn it."""
        return 0.0

    def noise(self, spectrum: Spectrum) -> float:
        """Return the τ to use when none is given."""
        return 1.0

    def check(self) -> None:
        if self.norm is not None and self.power is not None:
            raise InputError("give norm or power, not both", "power")

    @property
    def parameters(self) -> dict[str, Any]:
        """Return the given parameters, with `norm`, `power` and `random` last."""
        given = super().parameters.items()
        return dict(sorted(given, key=lambda item: item[0] in ("norm", "power", "random")))

    def on(self, spectrum: Spectrum) -> Series:
        """Return the series of σᵢβᵢ², rescaled to the norm or the power if one is given."""
        series = self.shape(spectrum)
        subject = f"{self.label} on {spectrum.label}"
        log_power = series.log_total()
        if log_power == math.inf:
            message = f"{subject} has infinite βᵀΣβ: make it decay faster, or give a finite d"
            raise InputError(message, next(iter(self.parameters), None))
        if 0 in (self.norm, self.power):
            return Series.zero(spectrum)

        log_factor = self._log_rescaling(series, log_power)
        if not math.isfinite(log_factor):
            fault = "is zero" if log_factor > 0 else "has infinite ‖β‖₂"
            key = "norm" if self.power is None else "power"
            raise InputError(f"{subject} {fault}, so its {key} cannot be set", key)
        fits = math.log(TINY) < log_power + log_factor < math.log(HUGE)
        if log_power > -math.inf and not fits:
            raise InputError(f"βᵀΣβ of {subject} is outside the range of float64")
        return series.scaled(log_factor)

    def _log_rescaling(self, series: Series, log_power: float) -> float:
        """Return the logarithm of the factor on every βᵢ² that gives the norm or the power."""
        if self.power is not None:
            return math.log(self.power) - log_power
        if self.norm is None:
            return 0.0
        log_squared_norm = series.times(-1).log_total()
        if null := self.null_part(series.spectrum):
            log_squared_norm = np.logaddexp(log_squared_norm, np.log(null))
        return 2 * math.log(self.norm) - log_squared_norm


class TopK(Signal):
    """βᵢ = 1 on the top k ≤ d eigenvectors, as in the paper's figures.

    Parameters
    ----------
    k
        How many coefficients are not zero.
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients independent random signs.

    Examples
    --------
    >>> predict(PowerLaw(2), TopK(5), n=10).bias_theory.round(4).tolist()
    [0.0282]
    """

    kind = "top_k"
    k: Whole

    def shape(self, spectrum: Spectrum) -> Series:
        if self.k > spectrum.dimension:
            limit = show(spectrum.dimension)
            raise InputError(f"k must be at most d = {limit}, got {show(self.k)}", "k")
        return Series(spectrum, stop=self.k)

    def null_part(self, spectrum: Spectrum) -> float:
        return max(self.k - spectrum.rank, 0)


class PowerDecay(Signal):
    """βᵢ = i^(−exponent) on the i-th eigenvector.

    Parameters
    ----------
    exponent
        How fast the coefficients fall. 0 is a flat signal.
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients independent random signs.

    Examples
    --------
    >>> predict(PowerLaw(2), PowerDecay(1, norm=1), n=10).bias_theory.round(4).tolist()
    [0.0028]
    """

    kind = "power_decay"
    exponent: Order

    def shape(self, spectrum: Spectrum) -> Series:
        return Series(spectrum, decay=2 * self.exponent)


class Source(Signal):
    """σᵢβᵢ² = σᵢ^(2r)/i, the source condition. A larger r puts more of β on strong features.

    Parameters
    ----------
    r
        The smoothness of the regression function.
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients independent random signs.

    Examples
    --------
    >>> predict(PowerLaw(2), Source(0.5), n=10).bias_theory.round(4).tolist()
    [0.0212]
    """

    kind = "source"
    r: Order

    def shape(self, spectrum: Spectrum) -> Series:
        return Series(spectrum, power=2 * self.r, decay=1)


class SignalFormula(Signal):
    """βᵢ = `beta` on the i-th eigenvector, a formula in i and n.

    Parameters
    ----------
    beta
        Such as "1/i".
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients independent random signs.

    Examples
    --------
    >>> predict(PowerLaw(2), SignalFormula("1/i", norm=1), n=10).bias_theory.round(4).tolist()
    [0.0028]
    """

    kind = "formula"
    beta: InIndex

    def shape(self, spectrum: Spectrum) -> Series:
        with blame("beta"):
            typed = typed_signal(self.beta, spectrum.rank)
        return Series(spectrum, profiles=((typed, 2),))


class Random(Signal):
    """Random signs, with ‖β‖₂ = 1 spread evenly over all the columns. It needs a finite d.

    Parameters
    ----------
    norm, power
        Rescale to this ‖β‖₂, or to this mean of βᵀΣβ.
    random
        It changes nothing, as the signs are random in any case.

    Examples
    --------
    >>> predict(Isotropic(d=40), Random(), n=10).bias_theory.round(4).tolist()
    [0.75]
    """

    kind = "random"

    @property
    def is_random(self) -> bool:
        return True

    def shape(self, spectrum: Spectrum) -> Series:
        if spectrum.rank == math.inf:
            raise InputError(
                f"random spreads β evenly over the columns, but {spectrum.label} has d = inf: "
                "give a finite d, or give another signal random: true"
            )
        return Series(spectrum)

    def null_part(self, spectrum: Spectrum) -> float:
        return spectrum.column_count - spectrum.rank

    def in_columns(self, spectrum: Spectrum) -> Array:
        return np.ones(int(spectrum.column_count))

    def _log_rescaling(self, series: Series, log_power: float) -> float:
        if self.norm is None and self.power is None:
            return -math.log(series.spectrum.column_count)
        return super()._log_rescaling(series, log_power)


class Coefficients(Signal):
    """β = `values`, padded with zeros. With `scale: function`, the values are Σ^(1/2)β instead.

    Parameters
    ----------
    values
        In the order of your own eigenvalues or columns.
    scale
        "function" if the values are Σ^(1/2)β.
    headings
        The values' names, to match to those of the columns. A Series gives its own.
    name
        What labels call it.
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients independent random signs.

    Examples
    --------
    >>> predict(PowerLaw(2), Coefficients([1, -2]), n=10).bias_theory.round(4).tolist()
    [0.0138]
    """

    kind = "coefficients"
    arrays = ("values",)
    values: Vector
    scale: Literal["function"] | None = None
    headings: Headings | None = Field(default=None, kw_only=True)

    def check(self) -> None:
        super().check()
        if self.headings and len(set(self.headings)) != len(self.values):
            raise InputError("headings must give each value a name of its own", "headings")
        largest = float(np.abs(self.values).max())
        if largest and not SMALLEST_VALUE < largest < LARGEST_VALUE:
            raise InputError(
                f"values of size {largest:g} need rescaling: use norm or power", "values"
            )

    def shape(self, spectrum: Spectrum) -> Series:
        """Place the values on the eigenvectors, and return their σᵢβᵢ²."""
        values = self.in_order_of(spectrum)
        projection = spectrum.project(values)
        if self.scale and projection.null > NULL_SHARE * (values @ values):
            raise InputError("Σ^(1/2)β cannot have a part where the eigenvalues are zero", "values")

        if self.random and spectrum.basis is not None:  # These are the means over the signs.
            squares = np.square(self.in_columns(spectrum)) @ np.square(spectrum.basis)
            return Series(spectrum, factors=Steps(np.sqrt(squares)))

        # The series stops at the last coefficient that is not zero.
        steps = projection.coefficients
        last = int(np.flatnonzero(steps.values).max(initial=0))
        stop = last + 1.0 if steps.ends is None else float(steps.ends[last])
        return Series(spectrum, power=0 if self.scale else 1, stop=stop, factors=steps)

    def null_part(self, spectrum: Spectrum) -> float:
        if not self.random or spectrum.basis is None:
            return spectrum.project(self.in_order_of(spectrum)).null
        outside = 1 - np.square(spectrum.basis).sum(axis=1)  # The share of each column's own axis.
        outside[outside <= NULL_SHARE] = 0
        return float(np.square(self.in_columns(spectrum)) @ outside)

    def in_columns(self, spectrum: Spectrum) -> Array:
        """Pad the values to a β for every column. With `scale`, divide out Σ^(1/2)."""
        values = self.in_order_of(spectrum)
        if isinstance(spectrum, Eigenvalues):
            beta = np.pad(values, (0, len(spectrum.values) - len(values)))
            if self.scale:
                beta[spectrum.order] /= np.sqrt(spectrum.values[spectrum.order])
            return spectrum.spread(beta)

        beta = np.pad(values, (0, int(spectrum.dimension) - len(values)))
        if not self.scale:
            return beta
        root = np.sqrt(spectrum.at(np.arange(spectrum.rank) + 1))
        if isinstance(spectrum, Rotated):
            return spectrum.basis @ (beta @ spectrum.basis / root)
        return beta / root

    def outside(self, spectrum: Spectrum) -> Array:
        """Return β's part in Σ's null space, in the user's order and before rescaling."""
        return spectrum.project(self.in_order_of(spectrum)).outside

    def in_order_of(self, spectrum: Spectrum) -> Array:
        """Return the values, placed by name if they and the spectrum's columns both have names."""
        columns = spectrum.parameters.get("headings", ())
        if not (columns and self.headings):
            return self.values.astype(float)

        # An exact name wins over one that differs only in its case.
        column_of = {name.casefold(): j for j, name in enumerate(columns)}
        column_of |= {name: j for j, name in enumerate(columns)}
        places = [column_of.get(name, column_of.get(name.casefold(), -1)) for name in self.headings]
        strays = [name for name, place in zip(self.headings, places, strict=True) if place < 0]
        if len(strays) == len(places) and all(name.isdecimal() for name in strays):
            return self.values.astype(float)  # They were only row numbers.
        if strays:
            advice = "correct the labels, or remove them to go by position"
            message = f"{spectrum.label} has no column {', '.join(strays[:9])}: {advice}"
            raise InputError(message, "values")

        values = np.zeros(len(columns))
        values[places] = self.values
        return values
