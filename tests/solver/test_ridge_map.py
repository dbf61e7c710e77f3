"""The Cholesky route for one λ: right wherever it answers, and silent where it might not be."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest

import ridgesim
from ridgesim.estimators.gradient_flow import GradientFlow
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet
from ridgesim.solver.column_signs import ColumnSignsRoute
from ridgesim.solver.filters import Filters
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.ridge_map import MapRoute, SubsampleMapRoute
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
        if not ColumnSignsRoute.serves(data):
            continue
        risk = risk_by(ColumnSignsRoute(data, beta), lam)
        if not risk.is_unknown.any():
            answered += 1
            alone = [precise_risk(x, sigma, each, lam) for each in np.diag(beta) if each.any()]
            close(risk.signal[0, 0], sum(bias for _, bias in alone))
            close(risk.noise[0, 0], alone[0][0])
    assert answered > 10


@pytest.mark.parametrize("alpha", [0, 2, 3])
@pytest.mark.parametrize("decay", [0, 3], ids=["flat signal", "strong signal"])
@pytest.mark.parametrize("lam", [0, 1e-5, 10])
def test_signs_on_runs_of_equal_columns_equal_a_fit_to_each_coordinate(alpha, decay, lam):
    n = 30
    index = np.concatenate([np.arange(1.0, 41), np.full(50, 60), [90, 91], np.full(35, 120)])
    x = np.random.default_rng(4).standard_normal((n, len(index))) * index ** (-alpha / 2)
    beta = index**-decay
    data = TrainingSet(x, np.diag(beta), Metric(index ** (-alpha / 2)))
    of_signal, of_noise = Pivoted(data).test_residuals(n * lam)

    risk = risk_by(ColumnSignsRoute(data, beta), lam)
    if risk.is_unknown.any():  # It may pass on a bias that is a tiny share of the signal.
        assert np.square(of_signal).sum() < 1e-7
        return
    close(risk.signal[0, 0], np.square(of_signal).sum())
    close(risk.noise[0, 0], np.square(of_noise[0]).sum())


def test_an_ensemble_from_one_gram_matrix_is_the_mean_of_precise_fits():
    rng = np.random.default_rng(5)
    answered = 0
    for _ in range(60):
        x, sigma, beta, lam = awkward(rng)
        n, d = x.shape
        m = min(n, d) - 1
        subsamples = [np.sort(rng.permutation(n)[:m]) for _ in range(3)]
        data = TrainingSet(x, beta[None], Metric(np.sqrt(sigma)))
        risk = risk_by(SubsampleMapRoute(data, subsamples), lam)
        if risk.is_unknown.any():
            continue

        answered += 1
        with mpmath.workdps(80):
            whole = mpmath.matrix(x.tolist())
            fit = mpmath.zeros(n, d)
            for rows in subsamples:
                pick = mpmath.matrix(np.eye(n)[rows].tolist())
                own = pick * whole
                fit += pick.T * (own * own.T + mpmath.eye(m) * float(m * lam)) ** -1 * own / 3
            root = mpmath.diag(np.sqrt(sigma).tolist())
            missed = mpmath.matrix([beta.tolist()]) * (mpmath.eye(d) - whole.T * fit)
            close(risk.signal[0, 0], float(mpmath.mnorm(missed * root, "f") ** 2))
            close(risk.noise[0, 0], float(mpmath.mnorm(fit * root, "f") ** 2))
    assert 30 < answered < 60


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
        {"ensemble": {"members": 6, "subsample": 12}},
        {"ensemble": {"members": 6, "subsample": 12}, "observed": 40},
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
