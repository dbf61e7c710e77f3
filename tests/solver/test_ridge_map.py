"""The Cholesky route for one λ: right wherever it answers, and silent where it might not be."""

from dataclasses import replace

import numpy as np
import pytest

import ridgesim
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet
from ridgesim.solver.filters import Filters
from ridgesim.solver.ridge_map import MapRoute, RandomSignsMapRoute
from tests.helpers import close
from tests.oracle import precise_risk


def risk_by(route, lam):
    with np.errstate(all="ignore"):
        return route.risk(Filters.of_ridge(len(route.data.x), np.array([lam])))


def awkward(rng):
    """Draw X, σ, β and λ, with a steep spectrum, an odd scale or two nearly equal rows."""
    n, d = rng.integers(2, 9, 2)
    sigma = np.arange(1.0, d + 1) ** -rng.choice([0, 2, 6, 12, 25])
    sigma *= 10.0 ** rng.choice([0, 0, -100, 100])
    x = rng.standard_normal((n, d)) * np.sqrt(sigma)
    if rng.random() < 0.3:
        x[0] = x[1] + 10.0 ** -rng.integers(2, 12) * x[0]
    beta = rng.standard_normal(d) * (np.arange(d) < rng.integers(1, d + 1))
    return x, sigma, beta, sigma[0] * rng.choice([0, 1e-12, 1e-6, 0.1, 1e9])


def test_an_answer_on_an_awkward_design_is_right():
    rng = np.random.default_rng(0)
    answered = 0
    for _ in range(150):
        x, sigma, beta, lam = awkward(rng)
        risk = risk_by(MapRoute(TrainingSet(x, beta[None], Metric(np.sqrt(sigma)))), lam)
        if not risk.is_unknown.any():
            answered += 1
            variance, bias = precise_risk(x, sigma, beta, lam)
            close(risk.noise[0, 0], variance)
            assert risk.signal[0, 0] == pytest.approx(bias, rel=1e-8, abs=1e-150 * sigma[0])
    assert 75 < answered < 150


def test_a_mean_over_signs_is_the_sum_of_the_coordinates_biases():
    rng = np.random.default_rng(1)
    answered = 0
    for _ in range(60):
        x, sigma, beta, lam = awkward(rng)
        data = TrainingSet(x, beta[None], Metric(np.sqrt(sigma)))
        if not RandomSignsMapRoute.serves(data):
            continue
        risk = risk_by(RandomSignsMapRoute(data, beta), lam)
        if not risk.is_unknown.any():
            answered += 1
            alone = [precise_risk(x, sigma, each, lam) for each in np.diag(beta) if each.any()]
            close(risk.signal[0, 0], sum(bias for _, bias in alone))
            close(risk.noise[0, 0], alone[0][0])
    assert answered > 10


@pytest.mark.parametrize("columns", [7, 20])
@pytest.mark.parametrize("is_sampled", [False, True])
def test_every_part_of_a_training_set_counts(columns, is_sampled):
    normal = np.random.default_rng(2).standard_normal
    x = normal((12, columns))
    metric = Metric(normal((5, columns)), offset=normal((2, 5)), floor=0.3)
    data = TrainingSet(x, normal((2, columns)), metric, unexplained=normal((2, 12)))
    if is_sampled:
        data = replace(data, noise=normal((2, 12)))

    fit = x @ np.linalg.inv(x.T @ x + 12 * 0.1 * np.eye(columns))
    y = data.beta @ x.T + data.unexplained + (0.7 * data.noise if is_sampled else 0)
    expected = np.square((data.beta - y @ fit) @ metric.root.T + metric.offset).sum() + 0.3
    if not is_sampled:
        expected += 2 * 0.7**2 * np.square(fit @ metric.root.T).sum()
    close(risk_by(MapRoute(data), 0.1).at(0.7)[0, 0], expected)


def test_it_leaves_alone_what_it_cannot_vouch_for():
    x = np.random.default_rng(3).standard_normal((4, 9))
    data = TrainingSet(x, np.ones((1, 9)), Metric(np.ones(9)))
    assert not risk_by(MapRoute(data), 0.0).is_unknown.any()
    assert risk_by(MapRoute(data), -0.01).is_unknown.all()
    assert risk_by(MapRoute(replace(data, x=x[[0, 0, 1, 2]])), 0.0).is_unknown.all()
    assert risk_by(MapRoute(replace(data, x=x * 1e-160)), 0.0).is_unknown.all()
    flow = Filters.of_estimator(4, np.zeros(1), GradientFlow(time=2))
    assert MapRoute(data).risk(flow).is_unknown.all()
    assert not MapRoute.serves(replace(data, round_off=RoundOff(1e-15, np.ones(9))))
    assert not MapRoute.serves(data.centred(np.ones(9)))


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
@pytest.mark.parametrize("alpha", [1, 12])
@pytest.mark.parametrize(
    "keys",
    [
        {"observed": [15, 60]},
        {"ensemble": {"members": 3, "subsample": 10}},
        {"ensemble": {"members": 3}, "random_features": 30},
        {"random_features": [12, 40]},
        {"signal": "random", "test_spectrum": ridgesim.Isotropic(d=300)},
        {"signal": "random"},
    ],
    ids=str,
)
def test_a_simulation_equals_that_by_decompositions(monkeypatch, keys, alpha, noise):
    model = {"spectrum": ridgesim.PowerLaw(alpha, d=300), "signal": ridgesim.TopK(20)} | keys
    found = ridgesim.simulate(**model, n=20, trials=2, noise=noise)
    monkeypatch.setattr(MapRoute, "serves", staticmethod(lambda data: False))
    expected = ridgesim.simulate(**model, n=20, trials=2, noise=noise)
    for name in ("bias", "variance", "risk"):
        close(found[name], expected[name])
