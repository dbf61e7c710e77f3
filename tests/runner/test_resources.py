import resource
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ridgesim
from ridgesim.numerics.threads import blas_threads, current_blas_threads
from ridgesim.plots import figures
from ridgesim.runner import resources, tasks
from ridgesim.sweeps import sweep as sweeps
from ridgesim.sweeps.sweep import Sweep
from ridgesim.system import machine
from ridgesim.theory import mixtures
from tests.helpers import LONG, RIDGESIM, write_config


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "member").write_text("0::/slurm/job/step\n")
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "member")
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    used = SimpleNamespace(rss=1e8, vms=0, data=0)
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: used)
    return tmp_path / "slurm/job"


def test_limits_are_found_in_nested_cgroups_and_in_slurm(cgroup, monkeypatch):
    (cgroup / "memory.max").write_text("300000000\n")
    (cgroup / "cpu.max").write_text("400000 100000\n")
    assert (machine.cores(), machine.spare_memory()) == (4, 2e8)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert (machine.cores(), machine.spare_memory()) == (2, 200 * 2**20 - 1e8)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "250")  # The other one was then inherited.
    assert machine.spare_memory() == 250 * 2**20 - 1e8


@pytest.mark.parametrize(
    ("changes", "memory", "expected"),
    [
        ({"trials": 9000}, 1e10, (8, 1)),
        ({"n": 3000, "trials": 1, "spectrum": {"kind": "power_law", "alpha": 2}}, 1e10, (1, 8)),
        ({"n": 100, "trials": 3, "lambda": "gcv", "tau": 0.3}, 1e10, (1, 1)),
        ({"n": 3000}, 1.9e9, (2, 4)),
    ],
)
def test_workers_and_threads_fit(cgroup, monkeypatch, changes, memory, expected):
    monkeypatch.setattr(machine, "spare_memory", lambda: memory)
    jobs = Sweep.open(LONG | changes, None).jobs
    allocation = resources.allocate(jobs, tasks.everything(jobs), None, 0)
    assert (allocation.workers, allocation.threads) == expected


def test_a_run_that_cannot_fit_is_refused_with_the_figures(cli, cgroup):
    (cgroup / "memory.max").write_text("200000000\n")
    message = cli("run", write_config(n=20_000), status=2)
    assert "GB, but 100 MB is available" in message


@pytest.mark.validation
def test_ulimit_counts():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))

    command = [*RIDGESIM, "run", write_config(n=12_000)]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert (done.returncode, "is available" in done.stderr) == (2, True)


def test_a_billion_trials_are_refused_without_a_byte_for_each(cli, cgroup):
    (cgroup / "memory.max").write_text("9000000000\n")
    config = write_config(spectrum={"kind": "isotropic", "d": 5}, n=4, trials=1e9, **{"lambda": 0})
    tracemalloc.start()
    message = cli("run", config, status=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "this many rows" in message
    assert peak < 1e8


@pytest.mark.parametrize("name", ["claims.npy", "expands.npz"])
def test_a_file_that_claims_too_much_is_refused_unread(cli, name):
    with Path("claims.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile("expands.npz", "w") as archive:
        archive.write("claims.npy")
    message = cli("run", write_config(spectrum={"kind": "eigenvalues", "file": name}), status=2)
    assert f"{name}: working with its 1,000,000,000,000 values needs" in message


# Linux's high-water mark. getrusage would count the memory of the process that started this one.
MEASURE = """
import re, ridgesim.cli
ridgesim.cli.main(["run", "study.yaml", "--jobs=1"], standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
TABLE = {"spectrum": {"kind": "data", "file": "x.npy"}, "design": "rows", "trials": 1}


@pytest.mark.validation
@pytest.mark.parametrize(
    ("shape", "changes"),
    [
        ((400_000, 50), TABLE),
        ((50, 120_000), TABLE),
        (
            (1, 1),
            {"n": {"from": 10, "to": 5000, "count": 500}, "tau": list(range(200)), "trials": 0},
        ),
        (
            (1, 1),
            {"n": 3000, "trials": 1, "lambda": 0, "spectrum": {"kind": "power_law", "alpha": 1.5}},
        ),
    ],
    ids=["tall table", "wide table", "theory", "large n"],
)
def test_the_memory_estimate_is_within_a_factor_of_two(shape, changes):
    np.save("x.npy", np.random.default_rng(0).standard_normal(shape))
    sweep = Sweep.open(write_config(**changes), None)
    allocation = sweep.place(tasks.everything(sweep.jobs), 1, sweep.table_memory(whole=False))
    estimate = sweep.peak_memory(allocation.memory)
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", MEASURE]).split()[-1])
    print(estimate / 1e6, peak / 1e6)
    assert peak > 2 * resources.IMPORTS, "the libraries alone would pass"
    assert 0.5 < estimate / peak < 2


HUGE = {
    "spectrum": {"kind": "power_law", "alpha": 2},
    "n": list(range(1, 1001)),
    "lambda": list(range(100)),
    "tau": list(range(100)),
}
"""Ten million points, whose theory alone takes 4 GB."""


@pytest.fixture
def no_planning(monkeypatch):
    """The machine has 6 GB, and planning fails with a status of 1."""

    def planned(*_):
        raise OSError("planned")

    monkeypatch.setattr("ridgesim.sweeps.sweep.Grid", planned)
    monkeypatch.setattr(machine, "spare_memory", lambda: 6e9)


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
@pytest.mark.parametrize("trials", [0, 2])
def test_a_grid_whose_tables_cannot_fit_is_refused_unplanned(cli, no_planning, options, trials):
    message = cli("run", write_config(**HUGE, trials=trials), *options, status=2)
    assert "a grid of 10,000,000 points needs" in message


def test_a_shard_needs_room_only_for_the_theory(cli, no_planning):
    assert "planned" in cli("run", write_config(**HUGE), "--shard=0/9", status=1)
    assert "planned" in cli("submit", "study.yaml", "--shards=9", "--memory=5G", status=1)
    assert "a shard needs" in cli("submit", "study.yaml", "--shards=9", "--memory=2G", status=2)


@pytest.mark.parametrize("call", [ridgesim.predict, ridgesim.simulate])
def test_python_refuses_such_a_grid_unplanned(no_planning, call):
    with pytest.raises(ValueError, match=r"6\.0 GB is available"):
        call(ridgesim.PowerLaw(2), [1], HUGE["n"], HUGE["lambda"], HUGE["tau"])


def test_sweep_refuses_it_too(no_planning):
    with pytest.raises(ValueError, match="a grid of 10,000,000 points needs"):
        ridgesim.sweep(write_config(**HUGE, trials=1))


@pytest.fixture
def threads_seen(monkeypatch, no_figures):
    """The BLAS threads at the end of planning and of drawing, when two were allowed at first."""
    seen = {}

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments):
            result = original(*arguments)
            seen[name] = current_blas_threads()
            return result

        monkeypatch.setattr(owner, name, watched)

    watch(sweeps, "Grid")
    watch(figures, "draw_sweep")
    monkeypatch.setattr("ridgesim.runner.tasks.blas_threads", blas_threads)
    monkeypatch.setattr(machine, "cores", lambda: 2)
    with blas_threads(2):
        yield seen
        assert current_blas_threads() == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_jobs_limits_blas_while_planning_and_drawing(cli, threads_seen, jobs):
    np.save("k.npy", np.eye(40) + 1)  # A kernel sets a limit of its own, inside the run's.
    cli("run", write_config(spectrum={"kind": "kernel", "file": "k.npy"}), "--jobs", jobs)
    assert threads_seen == {"Grid": jobs, "draw_sweep": jobs}


@pytest.mark.parametrize("jobs", [1, 2])
def test_pythons_jobs_does_too(threads_seen, jobs):
    ridgesim.simulate(ridgesim.PowerLaw(2), [1], 10, jobs=jobs)
    assert threads_seen == {"Grid": jobs}
    threads_seen.clear()
    ridgesim.sweep(write_config(), jobs=jobs)
    assert threads_seen == {"Grid": jobs, "draw_sweep": jobs}


def test_another_estimators_theory_keeps_to_one_thread(monkeypatch):
    seen = set()
    original = mixtures.quadratic_of

    def watched(*arguments):
        seen.add(current_blas_threads())
        return original(*arguments)

    monkeypatch.setattr(mixtures, "quadratic_of", watched)
    monkeypatch.setattr(machine, "cores", lambda: 2)
    flow = ridgesim.GradientFlow("optimal")
    with blas_threads(2):
        ridgesim.predict(ridgesim.PowerLaw(2), [1], 20, estimator=flow, gcv=True)
        assert current_blas_threads() == 2
    assert seen == {1}
