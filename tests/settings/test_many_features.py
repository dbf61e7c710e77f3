"""Random features whose rows are drawn first, with a matched tail and only W's triangle."""

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientFlow, PowerDecay, PowerLaw, TopK
from ridgesim.settings.gaussian_features import GaussianFeatureDraws
from ridgesim.settings.projected_draws import ProjectedDraws
from tests.helpers import close
from tests.settings.brute_force import chance, engine_of, flow, ridge

D = 2000
N = 12
LAM = 1e-3
TRIALS = 500
INDEX = np.arange(1.0, D + 1)
HEAVY = {"kind": "multivariate_t", "dof": 6}


def draw_z(rng, design):
    z = rng.standard_normal((N, D))
    if design == "rademacher":
        return np.sign(z)
    if design == HEAVY:
        return z * np.sqrt(4 / rng.chisquare(6, (N, 1)))
    return z


def brute_force(features, phi, test, noise, design="gaussian"):
    """Draw X and W whole, and return each trial's bias and variance."""
    rng = np.random.default_rng(0)
    beta = INDEX**-0.3
    found = []
    for _ in range(TRIALS):
        x = draw_z(rng, design) * INDEX**-0.4
        w = rng.standard_normal((D, features)) / features**0.5
        left, s, right = np.linalg.svd(x @ w, full_matrices=False)
        gain = (w @ right.T * (s * phi(s**2 / N, LAM) / N)) @ left.T
        fitted = gain @ rng.standard_normal((N, 1)) if noise == "sampled" else gain
        found.append([test @ (beta - gain @ (x @ beta)) ** 2, (test @ fitted**2).sum()])
    return np.transpose(found)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("estimator", "phi", "test_alpha", "noise"),
    [
        ("ridge", ridge, None, "averaged"),
        ("ridge", ridge, None, "sampled"),
        (GradientFlow(3), flow(3), 0.3, "averaged"),
    ],
    ids=["ridge", "sampled", "flow under a shift"],
)
def test_the_law_is_that_of_whole_weights(estimator, phi, test_alpha, noise):
    config = {"spectrum": PowerLaw(0.8, d=D), "signal": PowerDecay(0.3), "n": N, "lam": LAM}
    config |= {"random_features": 260, "estimator": estimator, "noise": noise}
    if test_alpha:
        config["test_spectrum"] = PowerLaw(test_alpha, d=D)
    assert isinstance(engine_of(config).draws, ProjectedDraws)

    found = ridgesim.simulate(**config, trials=TRIALS)
    bias, variance = brute_force(260, phi, INDEX ** -(test_alpha or 0.8), noise)
    assert min(chance(found.bias, bias), chance(found.variance, variance)) > 1e-3

    without_features = ridgesim.simulate(**config | {"random_features": 1e9}, trials=TRIALS)
    assert chance(without_features.variance, variance) < 1e-4


@pytest.mark.validation
@pytest.mark.parametrize("design", ["rademacher", HEAVY], ids=str)
@pytest.mark.parametrize("features", [6, 30])
def test_other_designs_keep_their_law_with_a_matched_tail(design, features):
    config = {"spectrum": PowerLaw(0.8, d=D), "signal": PowerDecay(0.3), "n": N, "lam": LAM}
    config |= {"design": design, "trials": TRIALS}
    found = ridgesim.simulate(**config, random_features=features)
    assert found.columns_drawn[0] < D
    bias, variance = brute_force(features, ridge, INDEX**-0.8, "averaged", design)
    assert min(chance(found.bias, bias), chance(found.variance, variance)) > 1e-3

    wrong = ridgesim.simulate(**config, random_features=round(1.2 * features))
    assert chance(wrong.variance, variance) < 1e-4


def test_signs_with_endless_columns_follow_the_theory_of_random_features():
    keys = {"design": "rademacher", "random_features": [40, 200], "trials": 40}
    trials = ridgesim.simulate(PowerLaw(1.5), ridgesim.Source(0.3), 80, 1e-3, **keys)
    close(trials.groupby("random_features")[["variance_ratio", "bias_ratio"]].mean(), 1, 0.1)


def test_endless_features_give_the_fit_on_the_rows_themselves():
    config = {"spectrum": PowerLaw(1.5), "signal": TopK(5), "n": N, "lam": LAM}
    config["random_features"] = 1e18
    engine = engine_of(config)
    data = engine.draws.inner.training_sets(engine.stream, 0)(N)
    gain = np.linalg.solve(data.x @ data.x.T + N * LAM * np.eye(N), data.x)
    missed = data.beta - data.beta @ data.x.T @ gain

    [row] = ridgesim.simulate(**config, trials=1).itertuples()
    close(row.variance, np.square(gain * data.metric.root).sum(), 1e-7)
    close(row.bias, np.square(missed * data.metric.root).sum(), 1e-7)


@pytest.mark.parametrize("alpha", [1.1, 8])
@pytest.mark.parametrize("n", [100, 140, 200])
def test_a_trapezoid_of_weights_needs_no_rotation(alpha, n, monkeypatch):
    config = {"spectrum": PowerLaw(alpha), "signal": TopK(5), "n": n, "lam": [0, 1e-9]}
    engine = engine_of(config | {"random_features": 130})
    assert isinstance(engine.draws, GaussianFeatureDraws)
    sampler = engine.draws.weights
    assert sampler.is_trapezoid
    found = engine.run(range(1))["risk"]

    class SaysItIsNoTrapezoid:
        is_trapezoid = False
        explicit = sampler.explicit

    monkeypatch.setattr(engine.draws, "weights", SaysItIsNoTrapezoid)
    rotated = engine.run(range(1))["risk"]
    close([found.signal, found.noise], [rotated.signal, rotated.noise], 1e-8)
