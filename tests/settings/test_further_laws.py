"""The trials of each further model have the law of brute force, and not that of a wrong model."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Ar1, Coefficients, PowerDecay, PowerLaw
from tests.helpers import close
from tests.settings.brute_force import chance, linear_map

pytestmark = pytest.mark.validation

N = 16
LAM = 0.01
TRIALS = 600
LEVEL = 1e-3
D = 1500
INDEX = np.arange(1, D + 1)
ROWS = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "sphere": lambda rng, shape: on_sphere(rng.standard_normal(shape)),
}


def on_sphere(z):
    return z * np.sqrt(z.shape[1]) / np.linalg.norm(z, axis=1, keepdims=True)


def brute_force(random, design="gaussian", observed=D, ensemble=None, features=None, test=None):
    """Draw every column of σᵢ = i^−1.2 with βᵢ = i^−0.1, and return each trial's B and V."""
    rng = np.random.default_rng(1)
    sigma = INDEX**-1.2
    beta = INDEX**-0.1
    weights = sigma if test is None else INDEX**-test
    members, subsample = ensemble or (1, N)
    found = []
    for _ in range(TRIALS):
        x = ROWS[design](rng, (N, D)) * np.sqrt(sigma)
        fit = np.zeros((D, N))
        for _ in range(members):
            rows = rng.choice(N, subsample, replace=False)
            seen = x[rows, :observed]
            lift = seen.T
            if features:
                w = rng.standard_normal((observed, features)) / features**0.5
                seen = seen @ w
                lift = w @ seen.T
            kernel = seen @ seen.T + subsample * LAM * np.eye(subsample)
            fit[:observed, rows] += lift @ np.linalg.inv(kernel) / members

        gram = fit.T * weights @ fit
        if random:
            each = weights * (1 - 2 * np.sum(fit * x.T, axis=1)) + np.sum(gram @ x * x, axis=0)
            bias = beta**2 @ each
        else:
            bias = weights @ (beta - fit @ (x @ beta)) ** 2
        found.append((bias, np.trace(gram)))
    return np.transpose(found)


def simulated(random, design="gaussian", observed=None, ensemble=None, features=None, test=None):
    trials = ridgesim.simulate(
        PowerLaw(1.2, d=D),
        PowerDecay(0.1, random=random),
        N,
        LAM,
        design=design,
        trials=TRIALS,
        observed=observed,
        ensemble=ensemble and dict(zip(("members", "subsample"), ensemble, strict=True)),
        random_features=features,
        test_spectrum=test and PowerLaw(test),
    )
    assert trials.columns_drawn[0] < D  # So what is tested is not itself brute force.
    return trials[["bias", "variance"]].to_numpy().T


@pytest.mark.parametrize(
    ("model", "wrong"),
    [
        ({"random": True}, {"random": False}),
        ({"random": True, "design": "rademacher"}, {"design": "gaussian"}),
        ({"random": True, "test": 1.5}, {"random": False}),
        ({"random": True, "features": 10}, {"features": 14}),
        ({"random": False, "observed": 8}, {"observed": 10}),
        ({"random": False, "observed": 900, "test": 1.0}, {"observed": 100}),
        ({"random": False, "observed": 8, "design": "rademacher"}, {"random": True}),
        ({"random": True, "observed": 30}, {"random": False}),
        ({"random": True, "observed": 8, "design": "sphere"}, {"random": False}),
        ({"random": False, "ensemble": (3, 8)}, {"ensemble": (2, 8)}),
        ({"random": False, "ensemble": (3, 16), "features": 10}, {"ensemble": (1, 16)}),
        ({"random": True, "ensemble": (2, 9), "features": 20, "observed": 900}, {"features": None}),
    ],
    ids=str,
)
def test_the_law_is_that_of_brute_force(model, wrong):
    expected = brute_force(**model)
    assert min(map(chance, simulated(**model), expected)) > LEVEL
    assert min(map(chance, simulated(**model | wrong), expected)) < LEVEL


def test_sampled_noise_draws_the_signs_in_the_users_columns():
    rng = np.random.default_rng(2)
    beta = np.array([1, 1, 0.5, 0, 0, 2])
    sigma = 0.8 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    expected = []
    for _ in range(TRIALS):
        x = rng.multivariate_normal(np.zeros(6), sigma, 30)
        signed = beta * rng.choice([-1, 1], 6)
        fit, _ = linear_map(x, 1)
        error = signed - fit @ (x @ signed + rng.standard_normal(30))
        expected.append(error @ sigma @ error)

    def risks(random):
        signal = Coefficients(beta, random=random)
        return ridgesim.simulate(Ar1(0.8, 6), signal, 30, 1, noise="sampled", trials=TRIALS).risk

    assert chance(risks(True), expected) > LEVEL > chance(risks(False), expected)


@pytest.mark.parametrize(
    "model",
    [
        {"spectrum": PowerLaw(2), "signal": ridgesim.TopK(60, random=True)},
        {"spectrum": PowerLaw(1.5), "signal": PowerDecay(0, random=True), "design": "rademacher"},
        {"spectrum": Ar1(0.9, 60), "signal": Coefficients(np.ones(9), random=True)},
        {"spectrum": Ar1(0.9, 60), "signal": "random", "noise": "sampled"},
    ],
)
def test_the_predicted_spread_is_the_simulated_one(model):
    result = ridgesim.sweep(model | {"n": 80, "lambda": 0.02, "trials": 400}, jobs=1)
    [point] = result.summary.iloc
    close(result.trials.bias_ratio.std(), point.bias_spread, 0.15)
    assert point.verdict == "agrees"


@pytest.mark.parametrize("signal", [ridgesim.TopK(30, random=True), PowerDecay(0, random=True)])
def test_the_mean_tail_engine_has_the_dense_engines_law(signal):
    def biases(signal, engine):
        return ridgesim.simulate(PowerLaw(3), signal, 300, 0.003, engine=engine, trials=200).bias

    dense = biases(signal, "dense")
    fixed = type(signal)(**signal.parameters | {"random": False})
    assert chance(biases(signal, "mean_tail"), dense) > LEVEL
    assert chance(biases(fixed, "mean_tail"), dense) < LEVEL
