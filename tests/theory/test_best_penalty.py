"""Every search for an optimum, against the least risk on a fine and very wide grid."""

import numpy as np
import pytest

import ridgesim
from ridgesim import (
    Covariance,
    Data,
    Eigenvalues,
    Exponential,
    GradientFlow,
    Isotropic,
    Kernel,
    Labels,
    PowerLaw,
    TopK,
)
from tests.helpers import close
from tests.oracle import dense_theory

WIDE = [0, *np.geomspace(1e-16, 1e20, 500).tolist()]


def assert_least(rule="optimal", others=WIDE, **model):
    """Return the optimal λ, once no other has been found to be better."""
    table = ridgesim.predict(lam=[rule, *others], **model)
    assert table.risk_theory[0] <= table.risk_theory.min() * (1 + 1e-9)
    return table.lam[0]


@pytest.mark.parametrize("rule", ["optimal", "optimal_signed"])
@pytest.mark.parametrize("small", [1e-1, 1e-3, 1e-6])
def test_an_optimum_far_above_the_spectrum(rule, small):
    sigma, beta, test, n = np.ones(2), np.array([1, small]), np.array([0, 1]), 20

    def risk(lam):
        kappa, variance, bias = dense_theory(sigma, beta, n, lam)
        gain = test @ (sigma / (sigma + kappa) ** 2) / n
        return (1 + variance + bias) * gain + test @ (kappa * beta / (sigma + kappa)) ** 2

    found = ridgesim.predict(sigma, beta, n, rule, test_spectrum=Eigenvalues(test))
    close(found.risk_theory, risk(found.lam[0]))
    assert found.risk_theory[0] <= min(map(risk, np.geomspace(1e-2, 1e16, 200))) * (1 + 1e-9)


def test_where_no_fit_is_best_the_penalty_is_as_good_as_infinite():
    # Under this A, the first step of any fit from 0 raises the risk: βᵀAΣβ < 0.
    test, beta = np.array([[1, -2], [-2, 4.001]]), np.array([1, 1])
    model = {"spectrum": [1, 0.001], "signal": beta, "n": 5, "tau": 100}
    model["test_spectrum"] = Covariance(test)
    assert assert_least(**model) > 1e30
    found = ridgesim.simulate(**model, lam="optimal", trials=2)
    close(found[["risk", "risk_theory"]], beta @ test @ beta)


def test_a_signal_that_the_test_does_not_see():
    assert assert_least(spectrum=[1, 1], signal=[1, 0], n=20, test_spectrum=[0, 1]) > 1e30


@pytest.mark.parametrize("seed", range(4))
def test_held_out_labels_that_are_mostly_noise(seed):
    rng = np.random.default_rng(seed)
    data = Data(rng.standard_normal((60, 2)), rng.standard_normal(60))
    assert_least(spectrum=data, signal=Labels(), n=10, design="held_out")


@pytest.mark.parametrize("tau", [0, 1e-4, 1, 1e4])
@pytest.mark.parametrize(("n", "p"), [(50, 2), (50, 50), (100, 100), (500, 100), (99, 10**5)])
def test_random_features(n, p, tau):
    assert_least(spectrum=PowerLaw(1, d=100), signal=TopK(3), n=n, tau=tau, random_features=p)


@pytest.mark.parametrize("tau", [0, 1e-5])
@pytest.mark.parametrize("n", [10**6 - 1, 10**6, 10**6 + 1])
def test_an_optimum_far_below_the_spectrum(n, tau):
    model = {"spectrum": Isotropic(d=10**6), "signal": TopK(10), "test_spectrum": PowerLaw(0.1)}
    assert_least(**model, n=n, tau=tau)


def test_a_negative_optimum_next_to_the_edge():
    # The test does not see the many small eigenvalues, whose variance keeps λ from the edge.
    spectrum = Eigenvalues([1, 1e-9], [1, 1e8])
    others = [{"edge": share} for share in np.geomspace(3e-7, 1, 60) - 1]
    model = {"spectrum": spectrum, "signal": TopK(1), "n": 1e7, "tau": 0, "test_spectrum": [1]}
    assert_least("optimal_signed", others, **model)


def test_an_optimum_that_rounding_hides_is_refused():
    x = np.linspace(0, 1, 200)
    kernel = Kernel(np.exp(-((x - x[:, None]) ** 2)).astype(np.float32), np.sin(x))
    model = {"spectrum": kernel, "signal": Labels(), "n": 100, "design": "held_out"}
    with pytest.raises(ValueError, match="the risk still falls"):
        ridgesim.predict(**model, lam="optimal")
    assert_least(others=np.geomspace(1e-5, 10, 100).tolist(), tau=1, **model)


@pytest.mark.parametrize("n", [200, 800])
def test_the_optimal_time_on_a_steep_spectrum(n):
    flows = [GradientFlow(time) for time in ["optimal", *np.geomspace(1, 1e5, 40).tolist()]]
    table = ridgesim.predict(Exponential(1), TopK(5), n, estimator=flows)
    assert table.risk_theory[0] <= table.risk_theory.min() * (1 + 1e-9)
    # Eigenvalues past the 60th cannot matter, and without them the edge is an ordinary number.
    short = ridgesim.predict(Exponential(1, d=60), TopK(5), n, estimator=flows[0])
    close(table.time[0], short.time[0], 1e-6)


def test_the_edge_of_a_steep_spectrum():
    sigma, n = np.exp(-np.arange(300.0)), 200
    kappa = sigma[n] * np.geomspace(1e-2, 1e2, 20001)[:, None]
    edge = -(kappa[:, 0] * (1 - (sigma / (sigma + kappa)).sum(axis=1) / n)).min()
    close(ridgesim.predict(Exponential(1), TopK(5), n, {"edge": -0.5}).lam, -edge / 2, 1e-6)
