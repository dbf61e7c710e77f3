"""The cores and memory that this process may really use, and how to spend them."""

import os
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from ridgesim.errors import InputError
from ridgesim.runner.tasks import Jobs, Unit, count, seconds

IMPORTS, WORKER = 250e6, 150e6
"""The bytes of libraries in the main process, and in a worker."""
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
    """Worker processes, BLAS threads in each, and the estimated peak bytes of them all.

    `least` is what the arrays of one worker need, and `cause` what needs most of that.
    """

    workers: int
    threads: int
    peak: float = 0
    least: float = 0
    cause: str = ""

    def within(self, room: float) -> "Allocation":
        if self.least > room:
            needed, available = in_bytes(self.least), in_bytes(room)
            raise InputError(f"{self.cause} needs {needed}, but {available} is available")
        return self


def allocate(jobs: Jobs, units: list[Unit], wanted: int | None, tables: float) -> Allocation:
    """Spend `wanted` cores, or all, on `units`, leaving `tables` bytes for their results."""
    available = wanted or cores()
    footprints = {key: jobs[key].experiment.footprint for key, _ in units}
    largest = max(footprints, key=lambda key: footprints[key].memory, default=None)
    each = footprints[largest].memory if largest else 0
    fitting = (memory() - tables - IMPORTS) // (each + WORKER)
    workers = int(min(available, count(units), fitting))
    if workers < 2 or seconds(jobs, units) < START:
        workers = 1
    threads = 1  # More only slow down the small matrices that are worth batching.
    if any(footprint.batch == 1 for footprint in footprints.values()):
        threads = max(1, min(available, cores()) // workers)
    peak = tables + workers * each + IMPORTS + (workers * WORKER if workers > 1 else 0)
    cause = f"a trial of {jobs[largest].label}" if largest and each > tables else "this many rows"
    return Allocation(workers, threads, peak, each + tables, cause)
