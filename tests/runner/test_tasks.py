from dataclasses import replace

import numpy as np
import pytest

import ridgesim
from ridgesim.engines import footprint
from ridgesim.errors import RunError
from ridgesim.runner import tasks
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import LONG, SMALL, close, same_rows


def test_rows_do_not_depend_on_workers_or_batches(monkeypatch):
    monkeypatch.setattr("ridgesim.runner.resources.START", 0)
    config = SMALL | {"design": ["rademacher", "gaussian"], "trials": 30}
    expected = ridgesim.sweep(config, jobs=1).trials
    same_rows(ridgesim.sweep(config, jobs=2).trials, expected)
    monkeypatch.setattr(footprint, "BATCH", 1)
    same_rows(ridgesim.sweep(config, jobs=1).trials, expected)


def test_rows_depend_on_the_seed_but_not_on_order_or_company():
    def risks(**changes):
        table = ridgesim.sweep(SMALL | changes).trials.query("alpha == 2 and trial < 3")
        return table.sort_values(["n", "lam", "trial"]).risk

    close(
        risks(
            n=[30, 10],
            trials=3,
            spectrum={"kind": "power_law", "alpha": 2},
            **{"lambda": [1e-3, 0]},
        ),
        risks(),
    )
    assert not np.isclose(risks(seed=1), risks()).any()


@pytest.mark.parametrize("number", [1, 3, 50])
def test_shards_cover_the_work_once_and_evenly(number):
    jobs = Sweep.open(LONG | {"cases": [{}, {"n": 400, "trials": 90}]}, None).jobs
    shares = tasks.shards(jobs, number)
    for key, job in jobs.items():
        trials = [t for share in shares for unit in share if unit.key == key for t in unit.trials]
        assert sorted(trials) == list(range(job.trials))
    costs = [tasks.seconds(jobs, share) for share in shares]
    assert max(costs) < 1.15 * min(costs)


def test_a_million_small_trials_make_few_parts():
    jobs = Sweep.open(SMALL | {"trials": 500_000}, None).jobs
    bundles = tasks.bundle(jobs, tasks.everything(jobs), workers=2)
    assert len(bundles) < 100
    assert sum(tasks.count(task.units) for task in bundles) == 10**6


@pytest.mark.parametrize("change", [{"draws": "another"}, {"numerics": 0}])
def test_a_job_that_was_planned_with_other_draws_is_refused(change):
    job, *_ = Sweep.open(SMALL, None).jobs.values()
    job.run(range(1))
    with pytest.raises(RunError, match="draws otherwise"):
        replace(job, **change).run(range(1))
