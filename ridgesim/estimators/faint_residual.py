"""Telling whether a fitted mixture has the digits of a residual ψ that is tiny everywhere.

The fit follows x·φ = 1 − ψ, so its error is absolute. Where ψ is below that error, plain ridge fits
as well as anything. Both fits then choose it, and agree on a residual that is not the filter's.
"""

import numpy as np

from ridgesim.estimators.base import Estimator, Mixture, Support
from ridgesim.estimators.consistency import PROBES, RELATIVE_ERROR
from ridgesim.numerics.floats import Array

FAINT = 1e-3
"""A fit's error is a millionth of a ψ of this size, so a larger ψ needs no check."""


def is_missed(estimator: Estimator, lam: float, support: Support, mixture: Mixture) -> bool:
    """Say whether ψ is faint at all the non-zero eigenvalues, and the mixture has another."""
    x = _probes(support)
    with np.errstate(all="ignore"):
        psi = estimator.filter(x, lam)[1]
        size = np.abs(psi).max()
        if not 0 < size < FAINT:
            return False
        # Ridge at z misses the share z/(x + z), and all of β if z is infinite.
        missed = np.where(np.isinf(mixture.nodes), 1, mixture.nodes / (x[:, None] + mixture.nodes))
    of_mixture = 2 * (missed @ mixture.weights).real
    return bool(np.abs(of_mixture - psi).max() > RELATIVE_ERROR * size)


def has_own_gcv_limit(estimator: Estimator, lam: float, support: Support) -> bool:
    """Say whether ψ is 0 at all the non-zero eigenvalues, and does not vanish as ridge's does.

    If every row is fitted, GCV is then 0/0, and a mixture would give ridge's limit.
    """
    x = _probes(support)
    with np.errstate(all="ignore"):
        if np.any(estimator.filter(x, lam)[1]):
            return False
        over_ridge = x * estimator.relative_psi(x, lam)
        return not np.ptp(over_ridge) < RELATIVE_ERROR * np.abs(over_ridge).max()


def _probes(support: Support) -> Array:
    return np.geomspace(support.edge, support.top, PROBES)
