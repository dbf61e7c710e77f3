import numpy as np
import pytest
from scipy.stats import ks_2samp

import ridgesim
from ridgesim import (
    Eigenvalues,
    LogPower,
    MultivariateT,
    PowerDecay,
    PowerLaw,
    Source,
    TopK,
    simulate,
)
from ridgesim.numerics.measure import Measure
from ridgesim.solver import weighted
from tests.helpers import close, separation


@pytest.mark.parametrize("scales", [[1.0], [4.0, 1.0, 0.3]], ids=["plain", "scaled rows"])
def test_the_solve_is_equation_5_averaged_over_the_tail(scales):
    """The same leading columns, with many real tails. Each term that the tail adds must show."""
    rng = np.random.default_rng(0)
    n = 120
    m = 6
    d = 1500
    lam = 0.25
    sigma = np.append(np.geomspace(5, 0.5, m), np.geomspace(1.2e-3, 4e-4, d - m))
    beta = np.append(np.ones(m), np.zeros(d - m))
    v = np.repeat(scales, n // len(scales))
    head = rng.standard_normal((n, m))
    found = []
    for _ in range(150):
        x = np.hstack([head, rng.standard_normal((n, d - m))]) * np.sqrt(sigma * v[:, None])
        risk = ridgesim.exact_risk(x, sigma, beta, lam)
        found.append((risk.variance, risk.bias))
    mean = np.mean(found, axis=0)
    error = np.std(found, axis=0) / 150**0.5

    def score(tail):
        grams = (np.tril(head[v == each].T @ head[v == each])[None] for each in scales)
        rows = Measure(np.array(scales), np.full(len(scales), n / len(scales)))
        solved = weighted.solve(grams, rows, sigma[:m], sigma[:m] ** 0.5, tail, n * lam)
        return np.abs(solved - mean) / error

    tail = weighted.TailPowers(*(np.sum(sigma[m:] ** k) for k in (1, 2, 3)))
    assert score(tail).max() < 4
    assert score(tail._replace(second=0, third=0)).max() > 8


@pytest.mark.validation
@pytest.mark.parametrize(
    "design", ["gaussian", "rademacher", "laplace", "sphere", MultivariateT(5)], ids=str
)
def test_it_cannot_be_told_from_drawing_every_coordinate(design):
    model = (PowerLaw(2.5, d=60), PowerDecay(0), 2000, 0.05, 1, design)
    short, dense = (simulate(*model, trials=1200, engine=name) for name in ("mean_tail", "dense"))
    assert short.columns_drawn[0] < 60
    assert max(separation(short[q], dense[q]) for q in ("variance", "bias")) < 4.5
    if design != "gaussian" and design != "sphere":
        wrong = simulate(*model[:-1], "gaussian", trials=1200, engine="mean_tail")
        assert separation(wrong.variance, dense.variance) > 6


def test_the_sphere_has_its_own_spread():
    model = (ridgesim.Isotropic(d=4), TopK(4), 2000, 0.3, 1)
    short, dense = (
        simulate(*model, "sphere", 1500, engine=name) for name in ("mean_tail", "dense")
    )
    assert separation(short.bias, dense.bias) < 4.5
    assert separation(simulate(*model, trials=1500, engine="mean_tail").bias, dense.bias) > 9


def test_the_law_of_the_row_scales_has_the_moments_of_the_true_one():
    for dof in (5.0, 12.0, 300.0):
        v, weights = MultivariateT(dof).scale_law(1e9).points
        close([weights @ v, weights @ (1 / v)], [1, dof / (dof - 2)], 1e-7)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "lam"),
    [(PowerLaw(2), 3e-3), (LogPower(2), 0.05), (Eigenvalues([1, 1e-12], [40, 1e13]), 0)],
    ids=["power law", "log-power", "spiked"],
)
def test_means_and_spreads_agree_with_the_finite_n_theory(spectrum, lam):
    config = {"spectrum": spectrum, "signal": [TopK(10), Source(0.3)], "n": [1e4, 1e6, 1e9]}
    config |= {"lam": lam, "design": ["gaussian", "laplace"], "trials": 150}
    result = ridgesim.sweep(config, jobs=1)
    summary = result.summary
    assert set(summary.engine) == {"mean_tail"}
    assert summary.tail_error.max() <= 1e-5
    assert summary.verdict.tolist() == ["agrees"] * 12
    for q in ("variance", "bias", "risk"):
        deviations = result.trials[f"{q}_ratio"].to_numpy().reshape(-1, 150).std(axis=1, ddof=1)
        ratios = deviations / summary[f"{q}_spread"]
        # A deviation from N trials has the relative standard error 1/√(2N).
        assert (ratios - 1).abs().max() < 4.5 / 300**0.5
        assert abs(ratios.mean() - 1) < 4.5 / 1800**0.5


def test_tail_error_is_what_a_trial_is_off_by_once_its_spread_is_gone(monkeypatch):
    monkeypatch.setattr("ridgesim.sampler.closeness.TOLERANCE", 1e-3)
    row = simulate(PowerLaw(2), Source(0.3), 1e15, 1e-3, trials=1).iloc[0]
    assert row.tail_error > 1e-4
    close(max(abs(row.variance_ratio - 1), abs(row.bias_ratio - 1)), row.tail_error, 0.01)


def test_a_users_design_must_be_what_it_declares():
    class TooWide(ridgesim.Uniform):
        def fill(self, rng, out):
            out[...] = rng.uniform(-2, 2, out.shape)

    class Honest(ridgesim.Uniform):
        pass

    model = (PowerLaw(2), TopK(3), 1e7, 0.01)
    assert simulate(*model, design=Honest(), trials=1).engine[0] == "mean_tail"
    with pytest.raises(ValueError, match="too_wide does not have variance 1"):
        simulate(*model, design=TooWide())


@pytest.mark.parametrize("design", ["rademacher", "laplace"])
def test_a_single_far_coefficient_keeps_its_own_column(design):
    model = (PowerLaw(2, d=80), np.eye(80)[69], 2000, 10, 1, design)
    short, dense = (simulate(*model, trials=300, engine=name) for name in ("mean_tail", "dense"))
    assert short.columns_drawn[0] >= 70
    assert ks_2samp(short.bias, dense.bias).pvalue > 1e-3


def test_a_coefficient_past_every_column_that_it_can_draw_is_refused():
    signal = np.append(np.zeros(4999), 1)
    with pytest.raises(ValueError, match="must draw the columns of the signal's large"):
        simulate(PowerLaw(2), signal, 2000, 10, 1, "rademacher", 1, engine="mean_tail")
    gaussian = simulate(PowerLaw(2), signal, 2000, 10, trials=1, engine="mean_tail")
    assert gaussian.columns_drawn[0] < 5000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 2, 5])
def test_too_few_rows_for_any_column_are_refused_plainly(n):
    with pytest.raises(ValueError, match="too many degrees of freedom"):
        ridgesim.simulate(ridgesim.PowerLaw(2), [1], n, lam=0.1, engine="mean_tail")
