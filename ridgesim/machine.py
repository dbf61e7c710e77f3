"""The cores and memory that this process may really use."""

import os
from pathlib import Path

import psutil

from ridgesim.errors import InputError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
NEGLIGIBLE_BYTES = 20e6
"""A smaller need is not worth looking up the limits for."""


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
    import joblib  # It is slow to import, and the theory alone does not need it.

    quotas = [max(1, quota // period) for quota, period in _cgroup("", "cpu.max")]
    return min([joblib.cpu_count(), *quotas, *(_slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE"))])


def spare_memory() -> float:
    """The bytes that this process may take, beyond what it has."""
    process = psutil.Process()
    used = process.memory_info()
    groups = _cgroup("", "memory.max") + _cgroup("memory", "memory.limit_in_bytes")
    limits = [limit for (limit,) in groups]
    # A job may inherit one of these from the shell that submitted it, so only the larger is sure.
    if granted := _slurm("MEM_PER_NODE") + [each * cores() for each in _slurm("MEM_PER_CPU")]:
        limits.append(2**20 * max(granted))
    # Where the process is already past a limit, its libraries evidently do not count.
    spare = [limit - used.rss if limit > used.rss else limit for limit in limits]
    if psutil.LINUX:
        for ulimit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(ulimit)[0]) != psutil.RLIM_INFINITY:
                spare.append(limit - taken)
    return float(min([psutil.virtual_memory().available, *spare]))


def require_memory(
    needed: float, cause: str, available: float | None = None, advice: str = ""
) -> None:
    """Refuse what needs more bytes than are `available`, which by default is all that is spare."""
    if available is None:
        available = spare_memory() if needed > NEGLIGIBLE_BYTES else needed
    if needed > available:
        sizes = f"{in_bytes(needed)}, but {in_bytes(available)} is available"
        raise InputError(f"{cause} needs {sizes}{advice and '. '}{advice}")


def in_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
