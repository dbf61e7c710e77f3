"""The cores and memory that this process may really use, and how to spend them."""

import os
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from ridgesim.errors import InputError
from ridgesim.runner.tasks import Jobs, Unit, count, seconds

IMPORTS = 130e6
"""The bytes that a process holds before it has done anything."""
START = 1.5
"""Work shorter than this many seconds is done sooner than workers would start."""
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _slurm(name: str) -> list[int]:
    value = os.environ.get(f"SLURM_{name}", "")
    return [int(value)] if value.isdecimal() and int(value) else []


def _cgroup(controller: str, name: str) -> list[list[int]]:
    """The numbers in the file `name` of this process's control group, and of each one above it."""
    found = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            folder = Path(group.lstrip("/"))
            paths = [CGROUPS / controllers / above / name for above in (folder, *folder.parents)]
            found += [path.read_text().split() for path in paths if os.access(path, os.R_OK)]
    return [[int(word) for word in words] for words in found if words[0].isdecimal()]


def cores() -> int:
    quotas = [max(1, quota // period) for quota, period in _cgroup("", "cpu.max")]
    return min([joblib.cpu_count(), *quotas, *(_slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"))])


def memory() -> float:
    """Bytes."""
    groups = _cgroup("", "memory.max") + _cgroup("memory", "memory.limit_in_bytes")
    slurm = _slurm("MEM_PER_NODE") + [each * cores() for each in _slurm("MEM_PER_CPU")]
    limits = [limit for (limit,) in groups] + [2**20 * megabytes for megabytes in slurm]
    return float(min([psutil.virtual_memory().available, *limits]))


def in_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


@dataclass(frozen=True)
class Allocation:
    """Worker processes, BLAS threads in each, and the estimated peak bytes of them all."""

    workers: int
    threads: int
    peak: float


def allocate(jobs: Jobs, units: list[Unit], wanted: int | None, tables: float) -> Allocation:
    """Spend `wanted` cores, or all, on `units`, leaving `tables` bytes for their results."""
    available, room = wanted or cores(), memory()
    experiments = {key: jobs[key].experiment for key, _ in units}
    each = max((experiment.memory for experiment in experiments.values()), default=0)
    if each + tables > room:
        what = (
            jobs[max(experiments, key=lambda key: experiments[key].memory)].label if units else ""
        )
        what = f"a trial of {what}" if each > tables else "holding this many rows"
        raise InputError(
            f"{what} needs {in_bytes(each + tables)}, but {in_bytes(room)} is available"
        )
    workers = int(min(available, count(units), (room - tables - IMPORTS) // (each + IMPORTS)))
    if workers < 2 or seconds(jobs, units) < START:
        workers = 1
    # Threads only slow down small matrices.
    large = each > 8 * 8 * 300**2 and any(e.batch == 1 for e in experiments.values())
    threads = max(1, min(available, cores()) // workers) if large else 1
    return Allocation(
        workers, threads, tables + workers * each + IMPORTS * (workers + (workers > 1))
    )
