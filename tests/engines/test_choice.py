import re

import pytest

import ridgesim
from ridgesim import PowerLaw, TopK, simulate
from ridgesim.runner import tasks
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import SMALL, same_rows, write_config

CROSSING = SMALL | {
    "spectrum": {"kind": "power_law", "alpha": 2},
    "n": [1e7, 20, 60, 1e5],
    "tau": [1, 2],
    "cases": [{"lambda": [0.01, 0.1]}, {"lambda": [0, "optimal"], "noise": "sampled"}],
}


@pytest.mark.validation
def test_a_curve_crosses_engines_and_goes_through_shards_and_resuming(cli, png_only):
    forecast = cli("run", write_config(CROSSING), "--dry-run")
    assert "dense for 16 points" in forecast
    assert re.search("mean_tail for 8 points.*matrix_free for 8 points", forecast)
    for shard in ("1/2", "0/2"):
        cli("run", "study.yaml", "--shard", shard)
    assert "agree with the theory" in cli("merge", "results/study")
    result = ridgesim.load("results/study")
    same_rows(result.trials, ridgesim.sweep(CROSSING).trials)
    assert result.summary.n.tolist() == [1e7, 1e7, 20, 20, 60, 60, 1e5, 1e5] * 4
    engines = result.summary.groupby(["noise", "n"]).engine.agg(set).tolist()
    assert engines == [
        {name} for name in ["dense"] * 2 + ["mean_tail"] * 2 + ["dense"] * 2 + ["matrix_free"] * 2
    ]
    assert "Slopes" in cli("rates", "results/study")
    longer = Sweep.open(write_config(CROSSING, n=[20, 60, 1e5, 1e7, 1e8]), None)
    assert tasks.count(*longer.missing()) == 6 * (2 + 3), "only the new n is left"


def test_precision_reaches_every_engine():
    config = {key: value for key, value in CROSSING.items() if key != "trials"}
    summary = ridgesim.sweep(config | {"precision": 0.1}).summary
    assert summary.engine.nunique() == 3
    assert (summary.filter(like="_spread").max(axis=1) <= 0.1 * summary.trials**0.5).all()


def test_small_problems_keep_their_shared_draw():
    assert set(simulate(PowerLaw(2), TopK(3), [50, 100], [1, 10], trials=1).engine) == {"dense"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "add noise: sampled"),
        ({"n": 1e5}, "is available.*add noise: sampled"),
        ({"design": "laplace"}, "add noise: sampled and use design: gaussian"),
        ({"noise": "sampled", "design": "laplace"}, "use design: gaussian"),
        ({"noise": "sampled", "gcv": True}, "remove gcv"),
        ({"lam": 0.1, "s_min": True}, "remove s_min"),
        ({"lam": 0.1, "tail": "drawn", "spectrum": PowerLaw(2, d=1e7)}, "remove tail: drawn"),
        ({"noise": "sampled", "spectrum": PowerLaw(0, d_over_n=1.01)}, "too near 1.*raise lambda"),
        ({"spectrum": PowerLaw(0, d_over_n=1.01)}, "add noise: sampled and raise lambda"),
        ({"engine": "matrix_free"}, "needs noise: sampled"),
        ({"engine": "mean_tail", "n": 100}, "mean_tail cannot simulate n = 100, λ = 0"),
        ({"noise": "sampled", "n": 1e16}, "at most 1e"),
    ],
)
def test_what_no_engine_can_do_is_refused_with_the_line_to_change(changes, message):
    with pytest.raises(ValueError, match=message):
        ridgesim.sweep({"spectrum": PowerLaw(2), "signal": TopK(3), "n": 1e6} | changes)
