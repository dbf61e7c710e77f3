"""The signals that come from a table's or a kernel's own target."""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.population import Population
from ridgesim.model.series import Series
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum, Steps
from ridgesim.numerics.floats import Array

PRINTED_DIGITS = 1e-6
"""A residual below this share of the fit is only the rounding of a target printed to 6 digits."""

ROUNDING_STEPS = 4
"""A residual within so many steps of the target's floating-point type is only rounding too."""


class Fitted(Signal):
    """The least-squares fit to a table's target. τ defaults to the residual standard error.

    Parameters
    ----------
    norm, power
        Rescale to this ‖β‖₂, or to this βᵀΣβ.
    random
        Give the coefficients on the eigenvectors independent random signs.

    Examples
    --------
    >>> data = Data([[0], [1], [2], [3]], target=[0, 2, 1, 3])
    >>> predict(data, Fitted(), n=10).tau.round(3).tolist()
    [0.949]
    """

    kind = "fitted"

    def shape(self, spectrum: Spectrum) -> Series:
        return Series(spectrum, power=0, factors=Steps(self._fit(spectrum)[0]))

    def noise(self, spectrum: Spectrum) -> float:
        """Return the root of the residual sum of squares over its degrees of freedom."""
        population = labelled(spectrum, self)
        b, residuals = self._fit(spectrum)
        if population.residual_freedom <= 0:
            raise InputError(
                f"the {population.size:,} rows of {spectrum.label} have rank {spectrum.rank:,.0f}, "
                "so least squares fits any target exactly and no degrees of freedom are left to "
                "estimate the noise from: give tau"
            )

        deviation = float(np.sqrt(residuals @ residuals / population.residual_freedom))
        target = spectrum.parameters["target"]
        round_off = ROUNDING_STEPS * np.finfo(target.dtype).eps * float(np.abs(target).max())
        if deviation <= PRINTED_DIGITS * np.linalg.norm(b) + round_off:
            raise InputError("the features fit the target exactly, so give tau")
        return deviation

    def _fit(self, spectrum: Spectrum) -> tuple[Array, Array]:
        """Return least squares' b, (rank,), and its residuals, (rows,)."""
        b, residuals = labelled(spectrum, self).least_squares
        if b.shape[1] > 1:
            raise InputError(
                f"fitted takes one target column, not {b.shape[1]}: use signal: labels"
            )
        return b[:, 0], residuals[:, 0]


class Labels(Signal):
    """The real target of a table or kernel. By default τ is 0, and `risk` is the test error.

    Parameters
    ----------
    norm, power, random
        Real labels cannot be rescaled or given random signs, so these are refused.

    Examples
    --------
    >>> data = Data([[0], [1], [2], [3]], target=[0, 2, 1, 3])
    >>> predict(data, Labels(), n=3).bias_theory.round(3).tolist()
    [2.7]
    """

    kind = "labels"

    def check(self) -> None:
        """Refuse any parameter."""
        if self.random:
            message = "real labels have no coefficients to give random signs: use signal: fitted"
            raise InputError(message, "random")
        for key in self.parameters:
            raise InputError(f"real labels have no {key} to set: rescale the target itself", key)

    def shape(self, spectrum: Spectrum) -> Series:
        norms, _ = labelled(spectrum, self).label_sizes
        return Series(spectrum, power=0, factors=Steps(norms))

    def noise(self, spectrum: Spectrum) -> float:
        return 0.0


def labelled(spectrum: Spectrum, signal: Signal) -> Population:
    """Return the spectrum, or refuse it if it has no target for this signal to use."""
    if not isinstance(spectrum, Population) or "target" not in spectrum.parameters:
        raise InputError(f"the {signal.kind} signal needs a data or kernel spectrum with a target")
    return spectrum
