import numpy as np
import pytest

import ridgesim
from ridgesim import PowerDecay, PowerLaw
from ridgesim.proof.random_resolvent import interpolating_path
from tests.helpers import close

N, LAM, i = 40, 0.01, np.arange(1.0, 61)
ZETA, SIGMA, BETA = N * LAM, i**-2, 1 / i
Z = np.random.default_rng(0).standard_normal((N, 60))
X = Z * np.sqrt(SIGMA)


def derivatives(trace):
    """∂F/∂ζ for Q = I, and −ζ·∂F/∂μ for Q = θθᵀ, by differences of second order."""

    def slope(f, step):
        return (4 * f(step) - f(2 * step) - 3 * f(0)) / (2 * step)

    variance = slope(lambda h: (ZETA + h) * trace(ZETA + h, 0, False), 1e-5)
    return variance, -(ZETA**2) * slope(lambda h: trace(ZETA, h, True), 1e-3)


def test_lemma_6_1_for_a_design():
    exact = ridgesim.exact_risk(X, SIGMA, BETA, LAM)
    for sigma in (SIGMA, np.diag(SIGMA) + 1e-30):
        found = derivatives(
            lambda zeta, mu, q, s=sigma: ridgesim.resolvent_trace(
                X, s, zeta, mu, BETA if q else None
            )
        )
        close(found, [exact.variance, exact.bias], 1e-6)


@pytest.mark.parametrize("d", [20, np.inf])
def test_lemma_6_1_for_the_theory(d):
    spectrum, signal = PowerLaw(alpha=2, d=d), PowerDecay(exponent=1)
    row = ridgesim.predict(spectrum, signal, N, LAM).iloc[0]
    found = derivatives(
        lambda zeta, mu, q: ridgesim.resolvent_equivalent(
            spectrum, N, zeta, mu, signal if q else None
        )
    )
    close(found, [row.variance_theory, row.bias_theory], 1e-6)
    close(ridgesim.mu_star(spectrum, N, ZETA), ZETA / row.lam_star)


@pytest.mark.parametrize("zeta", [ZETA, 1e-4])
def test_every_step_of_the_path_solves_equation_54(zeta):
    start = ridgesim.mu_star(SIGMA, N, zeta)
    mu, traces = interpolating_path(Z, SIGMA, zeta, start)

    def trace(rows, mu):
        values = np.linalg.eigvalsh(np.diag(zeta / SIGMA + mu) + Z[:rows].T @ Z[:rows])
        assert values[0] > 0
        return np.sum(1 / values)

    close(traces, [trace(k, mu[k]) for k in range(N + 1)])
    close(-np.diff(mu), [1 / (1 + trace(k, mu[k + 1])) for k in range(N)])


def test_the_path_stays_near_its_line():
    path = ridgesim.interpolating_path(PowerLaw(alpha=1.5, d=300), 150, 1e-3, mu=2)
    close(path.mu_line.iloc[-1], 2)
    assert 0 < (path.mu - path.mu_line).abs().max() < 0.01 * path.mu[0]
    close(path.trace, path.trace_theory, 0.03)
