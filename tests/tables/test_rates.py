import re

import numpy as np
import pandas as pd
import pytest

import ridgesim
from tests.helpers import close, write_config


@pytest.mark.validation
def test_proposition_4_1():
    spectrum, signal = ridgesim.Isotropic(d_over_n=2), ridgesim.PowerDecay(exponent=0, norm=1)
    trials = ridgesim.simulate(spectrum, signal, [16, 32, 64, 128], lam=1, trials=1200)
    fitted = ridgesim.rates(trials).set_index("quantity")
    # The standard error of a slope is 0.013 here.
    assert fitted.error_slope[["variance", "bias"]].tolist() == pytest.approx([-1, -0.5], abs=0.05)
    assert 0.03 < (fitted.error_slope_high - fitted.error_slope_low)["bias"] < 0.08


def test_whole_trials_are_resampled():
    # Each trial's error is its own number over n, so only resampling by point could blur it.
    trials = ridgesim.simulate(np.ones(50), [1], [4, 8, 16], trials=30)
    trials["bias_ratio"] = 1 + np.sin(trials.trial) / trials.n
    trials["bias"] = (2 + np.sin(trials.trial)) / trials.n**2
    row = ridgesim.rates(trials).set_index("quantity").loc["bias"]
    assert row.drop("theory_slope").filter(like="slope").tolist() == pytest.approx(
        [-1] * 3 + [-2] * 3
    )


def test_one_n_has_no_rate():
    with pytest.raises(ValueError, match="two or more"):
        ridgesim.rates(ridgesim.simulate(np.ones(9), [1], 4))


@pytest.mark.validation
def test_the_intervals_cover_the_true_slopes_at_twenty_trials():
    spectra = [ridgesim.Isotropic(d_over_n=2), ridgesim.PowerLaw(2, d=150)]
    trials = ridgesim.simulate(spectra, ridgesim.TopK(5), [16, 32, 64], lam=0.01, trials=6000)
    truth = ridgesim.rates(trials).set_index(["spectrum", "quantity"])
    runs = ridgesim.rates(trials.assign(case=trials.trial // 20, trial=trials.trial % 20))
    for name in ("error_slope", "mean_slope"):
        true = truth.loc[list(zip(runs.spectrum, runs.quantity, strict=True)), name].to_numpy()
        miss, margin = (runs[name] - true).abs(), runs[f"{name}_high"] - runs[name]
        assert (miss < margin).groupby([runs.spectrum, runs.quantity]).mean().min() > 0.92
        assert (miss < margin / 2).mean() < 0.85


def test_a_mean_that_does_not_exist_has_no_slope():
    spectra = [ridgesim.Isotropic(d_over_n=ratio) for ratio in (1, 1.1, 2)]
    fitted = ridgesim.rates(ridgesim.simulate(spectra, [1], [20, 30])).query("quantity == 'risk'")
    assert fitted.mean_slope.isna().tolist() == [True, True, False]
    assert fitted.error_slope.isna().tolist() == [True, True, False]
    gap = ridgesim.Eigenvalues([1, 1e-12], [20, 60])
    assert ridgesim.rates(ridgesim.simulate(gap, [1], [10, 20])).mean_slope.isna().all()


def test_stacked_runs_keep_their_noise_apart_and_count_no_trial_twice():
    model = (ridgesim.PowerLaw(2), ridgesim.TopK(5), [20, 40])
    few, many = (ridgesim.simulate(*model, trials=count) for count in (5, 10))
    stacked = pd.concat([few, many, ridgesim.simulate(*model, noise="sampled")])
    assert ridgesim.summarize(stacked).trials.tolist() == [10, 10, 20, 20]
    close(ridgesim.rates(stacked).mean_slope_low[:3], ridgesim.rates(many).mean_slope_low)


def test_the_theory_alone_has_rates_and_its_local_slopes_show_a_crossover(cli):
    config = {"spectrum": {"kind": "power_law", "alpha": 2}, "signal": {"kind": "top_k", "k": 1000}}
    n = np.geomspace(10, 1e8, 8).tolist()
    cli("run", write_config(config, n=n, trials=0))
    assert re.search(r"bias +-3.\d\d +-1.\d\d +-4.00", cli("rates", "results/study"))
    local = pd.read_parquet("results/study/local_rates.parquet").query("quantity == 'bias'")
    assert local.n_to.tolist() == pytest.approx(n[1:])
    assert local.mean_slope.isna().all()
    close(
        ridgesim.rates(ridgesim.predict(**config, n=n), local=True).theory_slope[7:14],
        local.theory_slope,
    )


@pytest.mark.validation
def test_the_figure_draws_each_fitted_line_with_its_slope(cli, monkeypatch):
    cli("run", write_config(n=[10, 20, 40], trials=20))
    figures = []
    monkeypatch.setattr("ridgesim.plots.canvas.save", lambda figure, *_: figures.append(figure))
    monkeypatch.setattr("ridgesim.cli.report.pictures", lambda *_: "")
    cli("rates", "results/study")
    fitted = ridgesim.rates("results/study").set_index("quantity")
    for panel, slopes in ((1, fitted.error_slope["bias"]), (3, fitted.mean_slope["risk"])):
        assert [text.get_text() for text in figures[0].axes[panel].texts] == [
            f"{s:+.2f}" for s in slopes
        ]


def test_no_slope_is_read_from_the_engines_own_error():
    model = (ridgesim.PowerLaw(2), ridgesim.TopK(10), [10**k for k in range(5, 10)], 0.01)
    trials = ridgesim.simulate(*model, design="rademacher")
    fitted = ridgesim.rates(trials).set_index("quantity")
    assert np.isnan(fitted.error_slope["variance"])
    assert fitted.error_slope_low["bias"] < -0.5 < fitted.error_slope_high["bias"]

    local = ridgesim.rates(trials, local=True)
    assert (local.mean_slope_high - local.mean_slope > trials.tail_error.min() / np.log(10)).all()
    assert local.theory_slope.between(local.mean_slope_low, local.mean_slope_high).mean() > 0.9


@pytest.mark.validation
@pytest.mark.parametrize("first_n", [29, 33])
def test_the_intervals_allow_for_a_point_with_heavy_tails(first_n):
    model = (ridgesim.Isotropic(d=20), ridgesim.TopK(1), [first_n, 60, 200], 1e-8)
    trials = ridgesim.simulate(*model, trials=30_000)
    truth = ridgesim.rates(trials).set_index("quantity").error_slope["bias"]

    def coverage(trials):
        runs = ridgesim.rates(trials.assign(case=trials.trial // 20, trial=trials.trial % 20))
        runs = runs.query("quantity == 'bias'")
        return ((runs.error_slope_low < truth) & (truth < runs.error_slope_high)).mean()

    some = trials[trials.trial < 4000]
    assert coverage(some) > 0.92
    assert coverage(some.drop(columns="bias_trials_needed")) < 0.92
