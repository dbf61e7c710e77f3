import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster

import ridgesim
from ridgesim.runner import backends, tasks
from ridgesim.runner.resources import Allocation
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import LONG, SMALL, parts, same_rows, wait_for, write_config


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.validation
def test_dask_gives_the_same_rows_though_a_worker_is_killed(client, cli, no_figures):
    victim, killed = next(iter(client.run(os.getpid).values())), []

    def kill():
        wait_for(lambda: parts("out"))
        os.kill(victim, signal.SIGKILL)
        killed.append(len(parts("out")))

    (killer := threading.Thread(target=kill)).start()
    cli("run", write_config(LONG), "--out", "out", "--scheduler", client.scheduler.address)
    killer.join()
    assert killed[0] < len(parts("out")) - 1
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(LONG, jobs=1).trials)
    every_engine = SMALL | {"n": [10, 1e6], "lambda": 0.01, "cases": [{}, {"noise": "sampled"}]}
    same_rows(
        ridgesim.sweep(every_engine, client=client).trials, ridgesim.sweep(every_engine).trials
    )


@pytest.mark.validation
def test_a_task_that_kills_its_worker_does_not_stop_the_others():
    class Fatal:
        seconds = 1

        def run(self, trials):
            os._exit(1)

    jobs = Sweep.open(SMALL, None).jobs
    good = [tasks.bundle(jobs, [unit], 1)[0] for unit in tasks.everything(jobs)]
    bad = replace(good[0], units=[tasks.Unit("bad", range(1))], jobs={"bad": Fatal()})
    outcomes = backends.locally([bad, *good], Allocation(2, 1))
    failed = {unit.key: unit in each.failed for each in outcomes for unit in each.settled}
    assert failed == dict.fromkeys(jobs, False) | {"bad": True}


@pytest.mark.validation
def test_a_table_is_sent_to_dask_once(client, monkeypatch):
    table, sent, submit = np.random.default_rng(0).standard_normal((20_000, 10)), [], client.submit

    def counting(*arguments, **options):
        sent.append(len(cloudpickle.dumps(arguments)))
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", counting)
    monkeypatch.setattr(tasks, "TASK_SECONDS", (1e-9, 1e-9))
    config = SMALL | {"spectrum": ridgesim.Data(features=table), "design": ["rows", "uniform"]}
    same_rows(ridgesim.sweep(config, client=client).trials, ridgesim.sweep(config).trials)
    assert len(sent) > 12
    assert sum(sent) < 3 * table.nbytes


WORKER = """
import os, sys
from ridgesim.runner import backends
parent = int(sys.argv[1])
os.getppid = lambda: parent  # As on Windows, where it never changes.
backends._follow(parent)
print(flush=True)
input()
"""


@pytest.mark.parametrize("is_reaped", [True, False])
def test_a_worker_ends_with_a_killed_parent_though_it_is_never_adopted(is_reaped):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as parent,
        subprocess.Popen([sys.executable, "-c", WORKER, str(parent.pid)], **pipes) as worker,
    ):
        worker.stdout.readline()
        assert worker.poll() is None
        parent.kill()
        if is_reaped:
            parent.wait()
        assert worker.wait(timeout=60) == 1
