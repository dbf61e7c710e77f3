"""`noise: sampled` through the dense engine."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import ridgesim
from ridgesim import Data, Exponential, PowerDecay, PowerLaw, TopK, simulate
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import SMALL, close, separation
from tests.oracle import precise_fit

PATH = [0, 1e-7, 1e-4, 1e-2, 1]
MORE = {"training_error": True, "gcv": True, "loo": True, "squared_norm": True}
ONE_HOT = np.eye(5)[np.arange(32) % 8 // 2] * [1, 2, 4, 1024, 1]
CASES = {
    "blocks": {"spectrum": PowerLaw(1.5), "n": [1, 12]},
    "spikes": {"spectrum": PowerLaw(9), "n": [3, 10], "lam": [0, 1e-8], "design": "laplace"},
    "signs": {"spectrum": Exponential(2, d=9), "n": [2, 4], "design": "rademacher"},
    "crossing d": {"spectrum": PowerLaw(2, d=6), "n": [5, 6, 7, 14]},
    "steep and tall": {"spectrum": PowerLaw(12, d=5), "n": 12},
    "row scales": {"spectrum": PowerLaw(1, d=1e6), "n": 6, "design": "sphere"},
    "repeated rows": {"spectrum": Data(ONE_HOT), "n": [3, 9], "design": "rows"},
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_value_is_that_of_the_estimator_fitted_to_its_draw(case):
    config = {"signal": PowerDecay(0.2), "lam": PATH, "noise": "sampled"} | MORE | case
    [job] = Sweep.open(config, None).jobs.values()
    engine, values = job.engine, job.run(range(2))
    draws = engine.draws.sampler.stack(engine.stream, range(2))
    for trial in range(2):
        for k, point in enumerate(engine.positions.ravel()):
            design = draws.training_set(trial).first(int(engine.fused.n[point]))
            for name, expected in precise_fit(design, engine.fused.lam[point], tau=0.3).items():
                assert values[name].at(0.3)[trial, k] == pytest.approx(
                    expected, rel=1e-7, abs=1e-28
                )


@pytest.mark.validation
@pytest.mark.parametrize(("d", "design"), [(4, "gaussian"), (60, "gaussian"), (60, "rademacher")])
def test_scikit_learn_has_the_same_mean_and_spread(d, design):
    rng, n, lam, tau = np.random.default_rng(0), 20, 0.02, 0.5
    sigma, beta, risks = np.arange(1.0, d + 1) ** -1.5, np.ones(d), []
    for z in rng.standard_normal((1200, n, d)):
        x = (z if design == "gaussian" else np.sign(z)) * np.sqrt(sigma)
        fitted = Ridge(n * lam, fit_intercept=False).fit(x, x @ beta + tau * rng.standard_normal(n))
        risks.append((fitted.coef_ - beta) ** 2 @ sigma)
    sampled, averaged = (
        simulate(sigma, beta, n, lam, tau, design, trials=4000, noise=noise)
        for noise in ("sampled", "averaged")
    )
    assert separation(sampled.risk, risks) < 4 < separation(averaged.risk, risks)
    close(sampled.bias, averaged.bias)
    assert not np.isclose(sampled.risk, sampled.bias + sampled.variance).all()
    assert set(zip(sampled.noise, sampled.engine, strict=True)) == {("sampled", "dense")}


@pytest.mark.validation
@pytest.mark.parametrize("design", ["gaussian", "laplace", "sphere"])
def test_the_predicted_spreads_are_those_of_the_fitted_estimator(design):
    config = {"spectrum": PowerLaw(0.3, d=90), "signal": TopK(30), "n": 45, "lam": 0.05, "tau": 2}
    result = ridgesim.sweep(config | {"design": design, "noise": "sampled", "trials": 5000})
    for q in ("variance", "bias", "risk"):
        assert abs(result.summary[f"{q}_z"][0]) < 4
        # Four standard errors of a deviation, and the next order, of 2/n.
        close(result.trials[f"{q}_ratio"].std(), result.summary[f"{q}_spread"][0], 0.09)
    assert ridgesim.predict(**config).variance_spread[0] < result.summary.variance_spread[0] / 2


def test_a_number_for_noise_points_to_tau():
    with pytest.raises(ValueError, match="its size is tau"):
        ridgesim.sweep(SMALL | {"noise": 0.5})
