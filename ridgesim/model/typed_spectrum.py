"""A spectrum that the user types as a formula."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ridgesim.errors import InputError, blame
from ridgesim.model import profile
from ridgesim.model.kind import InIndex
from ridgesim.model.spectra import Formula
from ridgesim.model.typed_profile import Typed
from ridgesim.numerics.floats import HUGE, Array, first

ROUNDING = 1e-13
"""A rise in log σ by less than this share is only rounding."""
LOWEST_LOG = 1e290
"""log σ is held above minus this, so that its differences and multiples are numbers."""


class SpectrumFormula(Formula):
    """σᵢ = `sigma`, a formula in i and n that is positive and never rises.

    Parameters
    ----------
    sigma
        Such as "1/(i*log(i+1)^2)".
    d, d_over_n
        The number of eigenvalues, or that over n. Without either it is infinite.

    Examples
    --------
    >>> SpectrumFormula("(i + 1)^-2").at([1, 3]).round(4).tolist()
    [0.25, 0.0625]
    """

    kind = "formula"
    sigma: InIndex

    @cached_property
    def _typed(self) -> Typed:
        return Typed(self.sigma, self.rank, smooth_in_log=True)

    def check(self) -> None:
        super().check()
        if self.formulas:
            return
        with blame("sigma"):
            i = np.arange(min(self.d, 16)) + 1
            self._require_spectrum(i)  # A plain fault is named before the sums are looked at.
            self._require_spectrum(self._typed.probes)

    def _require_spectrum(self, i: Array) -> None:
        """Refuse a formula that is not finite, positive and never rising at these indices."""
        signs, logs = self._typed.finite_values(i)
        if (k := first(signs <= 0)) is not None:
            fault = "negative" if signs[k] else "zero, so give a d below that,"
            raise InputError(f"{self.sigma} is {fault} at i = {i[k]:.6g}")

        logs = logs.clip(min=-LOWEST_LOG)
        with np.errstate(invalid="ignore"):
            rises = np.diff(logs) > ROUNDING * np.maximum(np.abs(logs[1:]), 1)
        if (k := first(rises)) is not None:
            where = f"from i = {i[k]:.6g} to {i[k + 1]:.6g}"
            raise InputError(f"{self.sigma} rises {where}, and must not")
        if np.abs(logs[0]) > math.log(HUGE) / 2:
            raise InputError(f"{self.sigma} starts outside the range of float64: rescale it")

    def log_at(self, i: Array) -> Array:
        return self._typed.log_at(i).clip(min=-LOWEST_LOG)

    @property
    def breaks(self) -> Array:
        return self._typed.breaks

    def far(self, log_i: Array) -> tuple[Any, Any]:
        return self._typed.far(log_i)

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        return profile.remainder([(self, power)], decay, first)
