"""z, the closing sentence, honest error bars and `precision`."""

import re

import numpy as np
import pytest

import ridgesim
from ridgesim import (
    Eigenvalues,
    Exponential,
    Isotropic,
    LogPower,
    PowerDecay,
    PowerLaw,
    Source,
    TopK,
)
from ridgesim.cli.closing import _ratio
from ridgesim.sweeps import Sweep
from tests.helpers import SMALL, same_rows, write_config

QUANTITIES = ("variance", "bias", "risk")


def random_cases(count, infinite):
    rng = np.random.default_rng(0)
    designs = ["gaussian", "rademacher", "uniform", "laplace", "sphere"]  # Each as often.
    for k in range(count):
        n, alpha = int(rng.integers(30, 90)), rng.uniform(1.2, 3)
        finite = PowerLaw(alpha - 1.2, d=int(n * rng.choice([0.2, 0.4, 0.6, 2])))
        yield {
            "spectrum": [finite, PowerLaw(alpha), finite, LogPower(alpha)][
                k % 4 * (infinite and k % 5 < 4)
            ],
            "design": designs[k % len(designs)],
            "signal": [TopK(rng.integers(1, 7)), Source(0.5), PowerDecay(0.7)][rng.integers(3)],
            "n": n,
            "lambda": [0, 10 ** rng.uniform(-4, 0)],
            "tau": 10 ** rng.uniform(-1.5, 0),
        }


@pytest.mark.parametrize(("trials", "cases", "infinite"), [(20, 100, True), (10_000, 15, False)])
def test_z_is_standard(trials, cases, infinite):
    result = ridgesim.sweep(
        {"cases": list(random_cases(cases, infinite)), "trials": trials}, jobs=1
    )
    z = result.summary[[f"{q}_z" for q in QUANTITIES]].to_numpy()
    assert np.isfinite(z).mean() > 0.85
    assert 0.6 < np.nanmean(z**2) ** 0.5 < 1.3
    assert result.verdict.startswith(f"All {2 * cases} points")


def test_a_wrongly_declared_kurtosis_is_caught():
    class Mistaken(ridgesim.Laplace):
        @property
        def kurtosis(self):
            return 3.0

    config = {"spectrum": PowerLaw(1, d=100), "signal": TopK(5), "n": [30, 60], "trials": 500}
    verdict = ridgesim.sweep(config | {"lam": 0.01, "design": ["laplace", Mistaken()]}).verdict
    assert verdict.startswith("2 of 4 points do not agree")
    assert (verdict.count("at mistaken, n = "), verdict.count("laplace")) == (2, 0)


@pytest.mark.parametrize(
    ("spectrum", "n", "lam", "reported"),
    [
        (Eigenvalues([1, 1e-6], [20, 60]), 20, 0, ""),
        (Exponential(1), 20, 0, ""),
        (Isotropic(d=20), 22, 1e-6, ""),
        (Isotropic(d=20), 28, 1e-6, "vr"),
        (Isotropic(d=20), 40, 1e-6, "vbr"),
        (PowerLaw(4), 20, 0, "vr"),
        (PowerLaw(2), 20, 0, "vr"),
        (PowerLaw(2), 2, 1, "vbr"),
    ],
)
def test_standard_errors_are_reported_only_where_they_cover(spectrum, n, lam, reported):
    config = {"spectrum": spectrum, "signal": TopK(5), "n": n, "lam": lam}
    row = ridgesim.sweep(config).summary.iloc[0]
    trials = ridgesim.simulate(**config, trials=8000)
    for q in QUANTITIES:
        runs = np.random.default_rng(0).choice(trials[q], (4000, 20))
        errors = runs.std(axis=1, ddof=1) / 20**0.5
        coverage = np.mean(np.abs(runs.mean(axis=1) - trials[q].mean()) < 2.09 * errors)
        assert (
            row[[f"{q}_se", f"{q}_ratio_se", f"{q}_z"]].notna().tolist() == [q[0] in reported] * 3
        )
        assert coverage > 0.88 if q[0] in reported else coverage < 0.92


def test_the_sentence_says_what_was_not_judged_and_why(cli, no_figures):
    cases = [
        {"n": 100},
        {"n": 10},
        {"spectrum": {"kind": "isotropic", "d": 30}, "n": 31, "lambda": 0},
        {"n": 100, "design": {"kind": "multivariate_t", "dof": 5}},
    ]
    output = cli("run", write_config(cases=cases, trials=20))
    sentence = output.splitlines()[-1]
    assert sentence == ridgesim.load("results/study").verdict
    assert sentence.startswith("All 8 points that could be judged agree with the theory")
    for words in ("no offset is known for multivariate_t(dof=5)", "use the median", "more trials"):
        assert words in sentence
    enough = int(re.search(r"\((\d+) would do", sentence)[1])
    assert "judged" not in ridgesim.sweep(SMALL | {"n": 10, "trials": enough}).verdict


def test_the_table_shows_each_curve_where_it_agrees_least(cli, no_figures):
    output = cli("run", write_config(n=[50, 70, 90], trials=20))
    summary = ridgesim.load("results/study").summary
    worst = (
        summary.filter(like="_z").abs().max(axis=1).groupby([summary.alpha, summary.lam]).idxmax()
    )
    shown = [int(line.split()[2]) for line in output.splitlines() if line.startswith("power_law")]
    assert shown == summary.n[worst].tolist() != [90] * 4


def test_a_ratio_has_the_digits_of_its_error():
    assert _ratio(1.00412, 0.00023, 0.31) == "1.0041 ± 0.0002 (+0.3)"
    assert _ratio(0.9591, 0.0142, np.nan) == "0.959 ± 0.014"


PRECISE = {key: value for key, value in SMALL.items() if key != "trials"} | {"precision": 0.1}


def test_precision_gives_each_point_just_enough_trials(cli, no_figures):
    config = PRECISE | {"n": [20, 200], "tau": [0, 1]}
    assert re.search(r"\n 20  \d\d to \d\d\n200  \d", cli("run", write_config(config), "--dry-run"))
    for shard in ("0/2", "1/2"):
        cli("run", "study.yaml", "--shard", shard)
    cli("merge", "results/study")
    result = ridgesim.load("results/study")
    spread, trials = result.summary.filter(like="_spread").max(axis=1), result.summary.trials
    assert ((spread / trials**0.5 <= 0.1) & (spread / (trials - 1) ** 0.5 > 0.1)).all()
    assert len(result.trials) == trials.sum()
    same_rows(ridgesim.sweep("results/study/run.json").trials, ridgesim.sweep(config).trials)
    assert ridgesim.rates(result.trials).mean_slope_low.notna().any()
    jobs = Sweep.open(config, None).jobs.values()
    assert all(job.trials < 10 for job in jobs if job.engine.n.max() == 200)


def test_a_finer_precision_keeps_the_earlier_trials():
    coarse, fine = (ridgesim.simulate(PowerLaw(2), [1], 30, precision=p) for p in (0.1, 0.05))
    same_rows(fine[: len(coarse)], coarse)
    assert len(fine) > 3 * len(coarse)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"design": {"kind": "multivariate_t", "dof": 5}},
            r"multivariate_t\(dof=5\).*no predicted",
        ),
        ({"spectrum": Isotropic(d=10)}, "n = 10, λ = 0 has no predicted spread"),
        ({"trials": 5}, "trials or precision, not both"),
        ({"precision": 1e-7}, "would need"),
        ({"precision": "1%"}, "0.01 for 1%"),
    ],
)
def test_a_precision_that_cannot_be_met_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        ridgesim.sweep(PRECISE | changes)


def test_a_case_replaces_trials_by_precision_and_back():
    cases = [{"precision": 0.5, "lambda": 1}, {"trials": 3}]
    for config in (SMALL, PRECISE):
        assert set(ridgesim.sweep(config | {"cases": cases}).summary.trials) == {2, 3}
