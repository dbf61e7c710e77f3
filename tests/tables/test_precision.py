"""`precision` gives each point the trials that its target takes, or refuses the point."""

import re

import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import SMALL, same_rows, write_config

PRECISE = {key: value for key, value in SMALL.items() if key != "trials"} | {"precision": 0.1}


def test_precision_gives_each_point_just_enough_trials(cli, no_figures):
    config = PRECISE | {"n": [20, 200], "tau": [0, 1]}
    assert re.search(r"\n 20  \d\d to \d+\n200  \d", cli("run", write_config(config), "--dry-run"))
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
    assert all(job.trials < 10 for job in jobs if job.engine.fused.n.max() == 200)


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
        ({"spectrum": Isotropic(d=10), "n": 11}, "n = 11, λ = 0 has tails too heavy"),
        ({"spectrum": Isotropic(d=20), "n": 25, "lambda": 1e-6}, "n = 25.* tails too heavy"),
        (
            {"spectrum": Isotropic(d=5), "design": "rademacher", "n": 20, "lambda": 1e-6},
            "depends on rare singular draws",
        ),
        ({"precision": 5e-6, "n": 1e9, "lambda": 0.01}, "5e-06 is finer than tail_error"),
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


def test_with_no_tail_error_any_precision_may_be_asked():
    trials = ridgesim.simulate(Isotropic(d=3), [1], 1e9, tail="drawn", precision=5e-6)
    assert trials.tail_error.max() == 0
    assert ridgesim.summarize(trials).risk_ratio_se[0] < 7e-6


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "n", "lam", "design"),
    [
        (Isotropic(d=20), 29, 1e-8, "gaussian"),
        (Isotropic(d=20), 33, 1e-8, "laplace"),
        (PowerLaw(4, d=50), 25, 0, "gaussian"),
        (PowerLaw(4, d=10), 100, 1, "laplace"),
    ],
)
def test_a_skewed_quantity_reaches_its_target(spectrum, n, lam, design):
    model = (spectrum, TopK(1), n, lam)
    [block] = Sweep.open(
        {"spectrum": spectrum, "signal": TopK(1), "n": n, "lam": lam}
        | {"design": design, "precision": 0.03},
        None,
    ).grid.blocks
    truth = ridgesim.simulate(*model, design=design, trials=20_000)
    deviation = truth[["variance_ratio", "bias_ratio", "risk_ratio"]].std().max()
    assert 0.4 * 0.03 < deviation / block.trials**0.5 < 1.4 * 0.03
