import numpy as np
import pytest

import ridgesim
from ridgesim import Eigenvalues, Isotropic, LogPower, PowerDecay, PowerLaw, Staircase, TopK
from tests.helpers import close
from tests.oracle import dense_theory

i = np.arange(1.0, 20_001)
SIGMA, BETA, N, LAM, TAU = 5 * i**-1.3, 1 / i, 300, 2e-3, 0.7
X, V, B = dense_theory(SIGMA, BETA, N, LAM)
MODEL = (Eigenvalues(values=SIGMA), PowerDecay(exponent=1), N, LAM)


def dense_dimension(sigma):
    """d_Σ(n) for n = 1 … d."""
    ratios = np.cumsum(sigma[::-1])[::-1] / sigma
    return np.maximum(np.maximum.accumulate(ratios), np.arange(1, len(sigma) + 1))


def test_the_sequence_model_simulated_directly_has_the_predicted_risk():
    row = ridgesim.sequence_model(*MODEL, TAU).iloc[0]
    close([row.sequence_risk, row.omega**2 - TAU**2], TAU**2 * V + B)
    noise = np.random.default_rng(0).standard_normal((200, len(i))) / N**0.5

    def score(omega):
        estimate = SIGMA**0.5 * (SIGMA**0.5 * BETA + omega * noise) / (SIGMA + row.lam_star)
        losses = (estimate - BETA) ** 2 @ SIGMA
        return abs(losses.mean() - row.sequence_risk) / losses.std() * len(losses) ** 0.5

    assert score(row.omega) < 4 < score(TAU)


def test_proposition_2_2():
    row, k = ridgesim.bounds(*MODEL, TAU).iloc[0], (SIGMA >= X).sum()
    r1, r2 = (np.sum((SIGMA[k:] / SIGMA[k]) ** q) for q in (1, 2))
    c, gap = 1 + V, SIGMA[k - 1] / SIGMA[k]
    expected = {
        "k_star": k,
        "r1": r1,
        "r2": r2,
        "r_bar": r1**2 / r2,
        "variance_bound": c * TAU**2 * (k + r2) / N,
        "variance_bound_loose": c * TAU**2 * (k / N + 4 * gap**2 * N * r2 / r1**2),
        "bias_bound": c
        * (SIGMA[k - 1] ** 2 * np.sum(BETA[:k] ** 2 / SIGMA[:k]) + SIGMA[k:] @ BETA[k:] ** 2),
    }
    close(row[list(expected)], list(expected.values()))
    assert row.variance_theory <= row.variance_bound <= row.variance_bound_loose
    assert row.bias_theory <= row.bias_bound


def test_the_quantities_behind_the_theorems():
    row = ridgesim.accuracy(*MODEL, eta=0.1, order=3).iloc[0]
    d_sigma, (x0, v0, _) = dense_dimension(SIGMA)[N - 1], dense_theory(SIGMA, BETA, N, 0)
    size, c_sigma = SIGMA[29] * d_sigma * np.log(d_sigma) ** 2 / N, 1 / (1 + v0)
    chi, kappa = 1 + size / LAM, min(LAM / X, 1 - LAM / X)
    rho = np.sum(BETA**2 / (SIGMA + X)) / np.sum(BETA**2 / SIGMA) / np.sum(SIGMA / (SIGMA + X))
    common = chi**3 * np.log(N) ** 2 / N ** (2 / 3)
    expected = {
        "d_sigma": d_sigma,
        "chi": chi,
        "chi_prime": 1 + size / (c_sigma**2 / 8 * x0),
        "kappa": kappa,
        "rho": rho,
        "c_sigma": c_sigma,
        "lam_zero": x0,
        "variance_error_scale": common / kappa**9.5,
        "bias_error_scale": (X / 5) ** 4 / N / kappa**3 + common / rho**0.5 / kappa**8.5,
    }
    close(row[list(expected)], list(expected.values()))


@pytest.mark.parametrize(
    "spectrum",
    [PowerLaw(alpha=0.8, d=len(i)), Staircase(p=1.5, q=2, d=len(i)), PowerLaw(alpha=1.3, d=len(i))],
)
def test_effective_dimension_and_proposition_3_2(spectrum):
    sigma, sizes = spectrum.at(i), np.array([1, 50, 3000, 9000, 19_000])
    table = dense_dimension(sigma)
    close(ridgesim.effective_dimension(spectrum, sizes), table[sizes - 1])
    for row in ridgesim.lambda_zero(spectrum, sizes).itertuples():
        close(np.sum(sigma / (sigma + row.lam_zero)), row.m)
        k = (table <= row.m / 2).sum()
        close(row.lam_zero_upper, sigma[k - 1] if k else np.nan)
        assert row.lam_zero_lower <= row.lam_zero
        assert not row.lam_zero > row.lam_zero_upper


def test_undefined_quantities_are_null():
    table = ridgesim.predict(Isotropic(d=50), TopK(k=5), [2, 50, 100], diagnostics=True)
    assert (
        table[["r1", "variance_bound", "bias_bound", "chi", "kappa", "c_star"]]
        .isna()
        .all(axis=None)
    )
    assert table.c_sigma.isna().tolist() == [False, True, True]
    assert table.chi_prime.isna().all()
    assert ridgesim.accuracy(PowerLaw(alpha=2), PowerDecay(exponent=1), 50, 0.1).rho.isna().all()


def gaps(table):
    pairs = [("lam_star", "lam_star"), ("variance_theory", "variance"), ("bias_theory", "bias")]
    return np.abs([table[a] / table[f"{b}_limit"] - 1 for a, b in pairs]).max(axis=0)


@pytest.mark.parametrize("nu", [0, 1])
@pytest.mark.parametrize("spectrum", [PowerLaw(alpha=2), Staircase(p=3, q=2), Staircase(p=9, q=3)])
def test_cases_one_and_three_of_theorem_5(spectrum, nu):
    near, far = gaps(ridgesim.limits(spectrum, TopK(k=100), [200, 1e9], nu, 0.5))
    assert far < 1e-7 < near < 0.05


def test_case_two_of_theorem_5_is_approached_slowly():
    table = ridgesim.limits(LogPower(alpha=2), TopK(k=100), [1e6, 1e12, 1e50, 1e140], nu=1)
    close(table.c_star, 2)
    assert (np.diff(gaps(table)) < 0).all()
    assert gaps(table)[-1] < 0.05
