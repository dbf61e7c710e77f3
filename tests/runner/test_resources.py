import pytest

from ridgesim.runner import resources, tasks
from ridgesim.sweeps import Sweep
from tests.helpers import LONG, write_config


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "member").write_text("0::/slurm/job/step\n")
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "MEMBERSHIP", tmp_path / "member")
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    return tmp_path / "slurm/job"


def test_limits_are_found_in_nested_cgroups_and_in_slurm(cgroup, monkeypatch):
    (cgroup / "memory.max").write_text("300000000\n")
    (cgroup / "cpu.max").write_text("400000 100000\n")
    assert (resources.cores(), resources.memory()) == (4, 3e8)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    assert (resources.cores(), resources.memory()) == (2, 200 * 2**20)


@pytest.mark.parametrize(
    ("changes", "memory", "expected"),
    [
        ({"trials": 9000}, 1e10, (8, 1)),
        ({"n": 3000, "trials": 1, "spectrum": {"kind": "power_law", "alpha": 2}}, 1e10, (1, 8)),
        ({"n": 3000}, 1.9e9, (2, 4)),
    ],
)
def test_workers_and_threads_fit(cgroup, monkeypatch, changes, memory, expected):
    monkeypatch.setattr(resources, "memory", lambda: memory)
    jobs = Sweep.open(LONG | changes, None).jobs
    allocation = resources.allocate(jobs, tasks.everything(jobs), None, 0)
    assert (allocation.workers, allocation.threads) == expected


def test_a_run_that_cannot_fit_is_refused_with_the_figures(cli, cgroup):
    (cgroup / "memory.max").write_text("200000000\n")
    message = cli("run", write_config(n=20_000), status=2)
    assert "GB, but 200 MB is available" in message
