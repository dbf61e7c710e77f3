import errno
import json
import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import ridgesim
from ridgesim.runner.job import Job
from tests.helpers import LONG, RIDGESIM, SMALL, parts, same_rows, wait_for, write_config

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def run(cli):
    """Run SMALL with changes, check its rows against a fresh run, and return the draws it made."""

    def checked(**changes):
        output = cli("run", write_config(**changes), "--out", "out")
        same_rows(ridgesim.load("out").trials, ridgesim.sweep(SMALL | changes).trials)
        return int(output.split("rows, ")[1].split()[0])

    return checked


def start(config, **options):
    command = [*RIDGESIM, "run", config, "--out", "out", "--jobs", "2"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def test_only_new_work_is_done_and_old_work_is_kept(run):
    assert [run(), run(), run(trials=10), run(trials=4)] == [12, 0, 8, 0]
    assert run(design=["laplace", "gaussian"]) == 12
    assert run(spectrum={"kind": "power_law", "alpha": [3, 2]}) == 6
    assert [run(seed=1), run(n=[10, 31]), run(tau=3), run(trials=10)] == [12, 12, 0, 0]


def test_work_is_named_by_file_contents_and_numerics(run, monkeypatch):
    spectrum = {"kind": "eigenvalues", "file": "e.npy"}
    for top, draws in ((1, 6), (2, 6), (1, 0)):
        np.save("e.npy", [top, *[0.5] * 200])
        assert run(spectrum=spectrum) == draws
    monkeypatch.setattr("ridgesim.runner.grid.NUMERICS", 0)
    assert run(spectrum=spectrum) == 6


def test_damage_is_noticed_and_repaired(run):
    run()
    [part] = parts("out")
    content = part.read_bytes()
    for damaged in (content[:100], content[:300] + b"12345678" + content[308:]):
        part.write_bytes(damaged)
        assert run() == 12
    os.truncate("out/run.json", 50)
    assert len(ridgesim.load("out").trials) == 48
    for name in ("trials.parquet", "summary.parquet", "run.json"):
        os.truncate(f"out/{name}", 50)
        assert run() == 0


def test_an_unfinished_edit_shows_no_stale_rows(run, cli):
    run()
    cli("run", write_config(seed=1), "--out", "out", "--shard", "0/2")
    with pytest.raises(ValueError, match="finish the sweep"):
        ridgesim.load("out")
    assert len(pd.read_parquet(*Path("out").rglob("trials.parquet"))) == 48
    assert run() == 0


@pytest.mark.parametrize("name", ["trials.parquet", "run.json", "figure.png"])
def test_files_that_are_not_ours_are_left_alone(cli, name):
    Path("out").mkdir()
    pd.DataFrame({"mine": [1]}).to_parquet(path := Path("out", name))
    before = path.read_bytes()
    assert "not written by ridgesim" in cli("run", write_config(), "--out", "out", status=2)
    assert list(Path("out").iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_failing_unit_is_named_and_tried_again(run, cli, monkeypatch):
    original = Job.run
    with monkeypatch.context() as patch:
        patch.setattr(
            Job,
            "run",
            lambda e, t: 1 / 0 if e.engine.draws.sampler.sigma[1] < 0.3 else original(e, t),
        )
        message = cli("run", write_config(), "--out", "out", status=1)
    assert (
        "power_law(alpha=2), top_k(k=5), gaussian, n ≤ 30, trials 0 to 5: ZeroDivision" in message
    )
    assert run() == 6


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_leaves_no_half_file(run, cli, monkeypatch, writes):
    def fsync(_, allowed=iter(range(writes))):  # noqa: B008
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in cli("run", write_config(), "--out", "out", status=1)
    assert not list(Path("out").rglob("*.tmp"))
    assert run() == (12 if writes < 2 else 0)


@pytest.mark.validation
def test_runs_killed_at_random_moments_end_with_the_same_rows():
    config, pauses = LONG | {"trials": 1300}, random.Random(0)
    for sent in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        before = len(parts("out"))
        process = start(write_config(config), start_new_session=True)
        wait_for(lambda n=before: len(parts("out")) > n)
        time.sleep(pauses.uniform(0, 0.2))
        (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
        output = process.communicate(timeout=60)[0]  # This waits for the workers to go, too.
        assert process.returncode == (-sent if sent == signal.SIGKILL else 1), output
        assert "Traceback" not in output

    config["trials"] += 500  # Enough to start workers for, however far those runs got.
    write_config(config)
    before, processes = len(parts("out")), [start("study.yaml"), start("study.yaml")]
    wait_for(lambda: len(parts("out")) > before)

    def workers():
        children = psutil.Process(processes[0].pid).children()
        with suppress(psutil.Error):  # One has just ended.
            return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
        return []

    wait_for(lambda: len(workers()) == 2)
    first = workers()
    first[0].kill()
    wait_for(lambda: set(workers()) - set(first))  # The run has noticed, and started others.
    for process in processes:
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(config, jobs=1).trials)


def test_shards_merge_to_the_same_rows(cli):
    for shard in ("2/3", "0/3"):
        cli("run", write_config(), "--out", "out", "--shard", shard)
    assert "8 of 12 draws are done" in cli("status", "out")
    assert "Missing shards: 1 (of 3)" in cli("merge", "out", status=1)
    assert "--shard 1/3" in cli("status", "out")
    cli("run", write_config(), "--out", "out", "--shard", "1/3")
    cli("merge", "out")
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(SMALL).trials)


def test_the_record_is_in_every_table_and_runs_again(cli):
    rng = np.random.default_rng(0)
    data = ridgesim.Data(features=rng.normal(size=(40, 6)).astype("f4"), target=rng.normal(size=40))
    rules = [0, "optimal", {"nu": 1}, {"decay": 1}]
    case = {"spectrum": data, "signal": "fitted", "n": 4, "design": "rows", "lambda": rules}
    first = ridgesim.sweep(SMALL | {"cases": [{"diagnostics": True}, case]}, "out")
    record = json.loads(Path("out/run.json").read_text())
    assert (record["format_version"], record["versions"]["numpy"]) == (3, np.__version__)
    for name in ("trials", "summary"):
        assert json.loads(pq.read_schema(f"out/{name}.parquet").metadata[b"ridgesim"]) == record
    assert " 0 of 18 draws" in cli("run", "out/run.json")
    same_rows(ridgesim.load("out").summary, first.summary)
    Path("out/run.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(ValueError, match="upgrade"):
        ridgesim.load("out")


def test_an_interrupted_run_on_the_sphere_resumes_to_the_same_rows(cli, monkeypatch):
    config = {
        "spectrum": {"kind": "sphere_kernel", "activation": "relu", "inputs": 5},
        "signal": {"kind": "degrees", "powers": [0, 1, 0.5]},
        "random_features": [8, 30],
        "n": [10, 15],
        "lambda": 1e-3,
        "trials": 4,
    }
    original = Job.run
    finished = []

    def until_interrupted(job, trials):
        if finished:
            raise KeyboardInterrupt
        finished.append(trials)
        return original(job, trials)

    command = ("run", write_config(config), "--out", "out", "--jobs", "1")
    with monkeypatch.context() as patch:
        patch.setattr(Job, "run", until_interrupted)
        cli(*command, status=1)

    left, _, in_all = cli(*command).split("rows, ")[1].split()[:3]
    assert 0 < int(left) < int(in_all)
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(config).trials)
