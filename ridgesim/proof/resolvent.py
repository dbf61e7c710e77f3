"""The deterministic side of the proof: μ⋆ of (44), and the trace R₀ of (26)."""

import math

import numpy as np
from scipy.optimize import brentq

from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.theory.risk import Traces


def mu_star(spectrum: Spectrum, n: float, zeta: float, mu: float) -> float:
    """Return the root above μ of μ⋆ = μ + n/(1 + R₀(ζ, μ⋆; I))."""
    traces = Traces.of(Series(spectrum), zeta / (mu + n))

    def excess(log_gain: float) -> float:
        # With gain = μ⋆ − μ, the equation is gain + df₁·gain/μ⋆ = n.
        gain = math.exp(log_gain)
        degrees = traces.count(np.array([zeta / (mu + gain)]))
        share = gain / (mu + gain)
        return float((degrees.whole[0] * share - n) + degrees.rest[0] * share + gain)

    # As R₀ ≤ Tr Σ/ζ, the gain is at least n/(1 + Tr Σ/ζ).
    log_largest = math.log(traces.trace.weights.sum()) - math.log(zeta)
    low = math.log(n / 2) - np.logaddexp(0, log_largest)
    return mu + math.exp(brentq(excess, low, math.log(2 * n), xtol=1e-15, rtol=1e-15))


def population_trace(weights: Series, zeta: float, mu: float) -> float:
    """Return Σ wᵢ/(ζ + μσᵢ): R₀(ζ, μ; I) for wᵢ = σᵢ, and R₀(ζ, μ; θθᵀ) for wᵢ = βᵢ²."""
    values, masses = weights.measure(zeta / mu).points
    return float(masses @ (1 / (zeta + mu * values)))
