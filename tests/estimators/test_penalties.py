"""A negative λ, and a λ that each trial chooses."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import ridgesim
from ridgesim import Eigenvalues, Isotropic, LogPower, PowerLaw, Source, TopK
from tests.helpers import close, separation
from tests.oracle import dense_risk

SPIKED = (Eigenvalues([1, 0.05], [5, 995]), TopK(5), 100)


def edge(spectrum, n):
    return ridgesim.predict(spectrum, TopK(1), n, {"edge": 1}).lam


def test_the_edge_has_its_published_and_closed_forms():
    close(edge(PowerLaw(1.2), [8, 1024]), [0.345979125616, 0.00103653626782])
    close(edge(LogPower(1.2), 64), 0.0546274314478)
    n = np.array([10, 99, 100, 101, 1e4, 1e9])
    close(edge(Isotropic(d=100), n), (1 - np.sqrt(100 / n)) ** 2)


@pytest.mark.parametrize("n", [400, 1990, 2010, 1e4, 1e7])
def test_the_theory_below_zero_against_a_plain_sum(n):
    sigma = np.arange(1.0, 2001) ** -1.5
    row = ridgesim.predict(PowerLaw(1.5, d=2000), TopK(2000), n, {"edge": -0.99}).iloc[0]
    p = sigma / (sigma + row.lam_star)
    close(row.lam_star * (1 - p.sum() / n), row.lam)
    close(
        [row.variance_theory, row.bias_theory],
        np.array([p @ p, n * sigma @ (1 - p) ** 2]) / (n - p @ p),
    )
    assert row.variance_theory > 0  # The other root has df₂ > n.


def test_a_penalty_past_the_edge_is_refused_with_the_edge():
    with pytest.raises(ValueError, match=r"the edge at n = 100 is 0\.171573"):
        ridgesim.simulate(Isotropic(d=200), TopK(1), 100, -0.18)
    with pytest.raises(ValueError, match="the edge at n = 100 is 0:"):
        ridgesim.predict(Isotropic(d=100), TopK(1), 100, -1e-9)


def test_optimal_says_when_it_stops_at_zero_and_the_signed_rule_goes_on(capsys, monkeypatch):
    monkeypatch.setattr("ridgesim.system.progress.QUIET_SECONDS", 3600)  # On a busy machine too.
    stopped = ridgesim.predict(*SPIKED, "optimal", 0.5).iloc[0]
    assert "optimal_signed" in capsys.readouterr().err
    signed = ridgesim.predict(*SPIKED, "optimal_signed", 0.5).iloc[0]
    along = ridgesim.predict(*SPIKED, {"edge": np.linspace(-0.99, 0, 500)}, 0.5).risk_theory
    assert stopped.lam == 0 > signed.lam
    assert along.min() * 0.9999 < signed.risk_theory <= along.min() < 0.72 * stopped.risk_theory
    close(*(ridgesim.predict(*SPIKED, rule, 5).lam for rule in ("optimal", "optimal_signed")))
    assert not capsys.readouterr().err


@pytest.mark.parametrize("d", [30, 120])
def test_exact_risk_and_the_other_quantities_below_zero(d):
    rng = np.random.default_rng(d)
    x, beta, lam = rng.standard_normal((60, d)), rng.standard_normal(d), [-2, -0.03, 0.1]
    found = ridgesim.exact_risk(x, np.ones(d), beta, lam, gcv=True, loo=True)
    close(
        np.transpose([found.variance, found.bias]),
        [dense_risk(x, np.eye(d), beta, own) for own in lam],
    )
    for k, own in enumerate(lam):
        q = np.linalg.inv(x @ x.T + 60 * own * np.eye(60))
        squares = (q @ x @ beta) ** 2 + (q * q).sum(axis=1)
        close(
            [found.gcv[k], found.loo[k]],
            [squares.mean() / q.diagonal().mean() ** 2, (squares / q.diagonal() ** 2).mean()],
        )


@pytest.mark.parametrize("d", [60, 3000])
def test_medians_follow_the_theory_and_there_are_no_error_bars(d):
    trials = ridgesim.simulate(PowerLaw(0.5, d=d), Source(0), 120, [{"edge": -0.4}, 0.1], trials=60)
    below, above = (row for _, row in ridgesim.summarize(trials).iterrows())
    close(
        [below.variance_median / below.variance_theory, below.bias_median / below.bias_theory],
        1,
        0.1,
    )
    assert below[["risk_se", "bias_ratio_se", "risk_z", "risk_rms_error"]].isna().all()
    assert abs(above.risk_z) < 4


@pytest.mark.parametrize(("n", "seed"), [(n, seed) for n in (15, 60) for seed in range(3)])
def test_the_choices_agree_with_a_fine_grid(n, seed):
    model, options = (PowerLaw(1, d=30), Source(0.3), n), {"tau": 0.5, "seed": seed}
    trial, alphas = ridgesim.draw(*model, **options), np.geomspace(1e-7, 1e5, 3000)
    [x, y], rules = (trial.X, trial.y), ["loo", "gcv", "oracle"]
    # Asking for loo keeps the real rows of a tall design, which `draw` has too.
    found = ridgesim.simulate(*model, rules, **options, trials=1, loo=True).set_index("lam_rule")
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    fits = (s / (s**2 + alphas[:, None]) * (y @ u)) @ vt
    risks = (fits - trial.beta) ** 2 @ trial.sigma
    gcv = ((y - fits @ x.T) ** 2).sum(axis=1) / (
        n - (s**2 / (s**2 + alphas[:, None])).sum(axis=1)
    ) ** 2
    crossed = RidgeCV(alphas[::3], fit_intercept=False).fit(x, y)
    close(
        found.risk[rules],
        [(crossed.coef_ - trial.beta) ** 2 @ trial.sigma, risks[gcv.argmin()], risks.min()],
        0.01,
    )
    assert found.risk["oracle"] <= risks.min()
    assert found.loo["loo"] <= -crossed.best_score_


def test_the_search_reaches_zero_and_very_large_penalties():
    noiseless = ridgesim.simulate(PowerLaw(1, d=10), TopK(3), 40, "oracle", tau=0)
    assert (noiseless[["lam", "risk"]] == 0).all(axis=None)
    drowned = ridgesim.simulate(PowerLaw(1, d=10), TopK(3), 40, "gcv", tau=1e3, trials=40)
    assert set(drowned.noise) == {"sampled"}
    close(drowned.risk[drowned.lam > 1e6].median(), 1 + 1 / 2 + 1 / 3, 1e-5)


def test_tables_have_each_choice_and_the_theory_of_optimal():
    config = {"spectrum": PowerLaw(2), "signal": Source(0.5), "n": [20, 40], "tau": [0.3, 1]}
    result = ridgesim.sweep(config | {"lambda": ["oracle", "optimal", 0.01], "trials": 5})
    by_rule = dict(list(result.trials.groupby("lam_rule")))
    close(by_rule["oracle"].risk_theory, by_rule["optimal"].risk_theory)
    assert (by_rule["oracle"].risk.to_numpy() < by_rule["optimal"].risk.to_numpy()).all()
    assert (by_rule["oracle"].lam.nunique(), by_rule["optimal"].lam.nunique()) == (20, 4)
    close(result.summary.lam, np.median(result.trials.lam.to_numpy().reshape(-1, 5), axis=1))
    close(ridgesim.summarize(result.trials).lam, result.summary.lam)
    assert "a λ that each trial chooses" in result.verdict


@pytest.mark.validation
def test_a_tuned_penalty_on_the_matched_tail():
    model = (PowerLaw(1.2, d=1200), Source(0.3), 10, "oracle", 0.3)
    matched, drawn = (
        ridgesim.simulate(*model, tail=tail, seed=seed, trials=250)
        for seed, tail in enumerate(["auto", "drawn"])
    )
    assert matched.columns_drawn[0] < 200
    assert separation(matched.risk, drawn.risk) < 4 < separation(matched.risk, 1.3 * drawn.risk)


def test_the_signed_search_has_room_beside_the_peak():
    close(
        *ridgesim.predict(Isotropic(d=100_001), TopK(1), 100_000, ["optimal", "optimal_signed"]).lam
    )
