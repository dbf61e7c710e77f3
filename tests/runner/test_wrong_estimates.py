"""However wrong an estimate is, little work is unsaved, and a dry run ends."""

import threading
from itertools import pairwise
from types import SimpleNamespace

import pytest
from distributed import Client

import ridgesim
from ridgesim.runner import backends, estimate, tasks
from ridgesim.runner.job import Job
from ridgesim.store import parts
from ridgesim.sweeps.sweep import Sweep
from ridgesim.system import machine
from tests.helpers import SMALL, same_rows, wait_for, write_config

pytestmark = pytest.mark.usefixtures("no_figures")
CONFIG = SMALL | {"trials": 100}
"""Two jobs, whose trials are estimated at a fraction of a millisecond and share one stack."""


@pytest.fixture
def clock(monkeypatch):
    """A clock on which each trial takes `pace` seconds. Ctrl-C comes at `stop`."""
    clock = SimpleNamespace(now=0, pace=2, stop=float("inf"), trials=0)
    run = Job.run

    def slow(job, trials):
        clock.now += clock.pace * len(trials)
        if clock.now > clock.stop:
            raise KeyboardInterrupt
        clock.trials += len(trials)
        return run(job, trials)

    monkeypatch.setattr(Job, "run", slow)
    monkeypatch.setattr(tasks, "monotonic", lambda: clock.now)
    return clock


@pytest.mark.validation
@pytest.mark.parametrize("pace", [0.5, 2, 25])
def test_work_is_saved_every_minute_and_no_trial_is_run_twice(clock, monkeypatch, pace):
    clock.pace, saves, save = pace, [0], parts.save
    monkeypatch.setattr(parts, "save", lambda *given: (saves.append(clock.now), save(*given)))
    found = ridgesim.sweep(CONFIG, "out", jobs=1).trials
    assert clock.trials == 200
    assert max(later - earlier for earlier, later in pairwise(saves)) < 60

    clock.pace = 0
    same_rows(found, ridgesim.sweep(CONFIG, jobs=1).trials)


def test_ctrl_c_loses_less_than_a_minute(clock, cli):
    clock.stop = 300
    cli("run", write_config(CONFIG), "--out=out", "--jobs=1", status=1)
    [left] = Sweep.open(CONFIG, "out").missing()
    assert clock.stop - (200 - tasks.count(left)) * clock.pace < 60


def test_work_that_proves_long_gets_more_workers(clock, monkeypatch):
    workers = []

    def in_this_process(batch, allocation):
        workers.append(allocation.workers)
        yield from (task(1) for task in batch)

    monkeypatch.setattr(machine, "cores", lambda: 4)
    monkeypatch.setattr(backends, "locally", in_this_process)
    ridgesim.sweep(CONFIG)
    assert (workers[0], workers[-1], clock.trials) == (1, 4, 200)


def test_dask_is_given_what_its_tasks_hand_back(clock):
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, protocol="tcp://", threads_per_worker=1, **local) as client:
        found = ridgesim.sweep(SMALL, client=client).trials
    assert clock.trials == 12
    same_rows(found, ridgesim.sweep(SMALL, jobs=1).trials)


def test_trials_before_a_failure_are_kept(cli, monkeypatch):
    run = Job.run
    monkeypatch.setattr(Job, "run", lambda job, trials: 1 / 0 if 3 in trials else run(job, trials))
    assert "trials 1 to 5: ZeroDivision" in cli("run", write_config(), "--out=out", status=1)
    assert "2 of 12 draws are done" in cli("status", "out")


def test_a_dry_run_abandons_a_trial_that_never_ends(cli, monkeypatch):
    monkeypatch.setattr(estimate, "GIVE_UP_SECONDS", 0.05)
    monkeypatch.setattr(Job, "run", lambda *_: wait_for(lambda: False))
    assert "Estimated time: at least " in cli("run", write_config(), "--dry-run")
    wait_for(lambda: not any(isinstance(each, threading.Timer) for each in threading.enumerate()))


def test_a_dry_run_of_slow_trials_runs_few_of_them(clock, cli, monkeypatch):
    clock.pace = 1.5
    monkeypatch.setattr(estimate, "perf_counter", lambda: clock.now)
    printed = cli("run", write_config(CONFIG), "--dry-run", "--jobs=1")
    assert clock.trials == 1
    assert 250 < int(printed.split("Estimated time: ")[1].split()[0]) < 350
