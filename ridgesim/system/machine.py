"""The cores and memory that this process may really use.

A container or a cluster often grants less than the machine has. Linux says so in the files of the
process's control group (cgroup), Slurm in environment variables, and a shell through `ulimit`.
"""

import os
from pathlib import Path

import psutil

from ridgesim.errors import InputError

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
"""Each of its lines names some controllers, and this process's group under them."""
UNIFIED = ""
"""Version 2 of cgroups has one tree for all controllers, and its line names none."""
MEBIBYTE = 2**20
NEGLIGIBLE_BYTES = 20e6
"""A smaller need is not worth looking up the limits for."""


def cores() -> int:
    """Return the fewest cores that the machine, the cgroups or Slurm allow."""
    import joblib  # It is slow to import, and the theory alone does not need it.

    limits = [joblib.cpu_count()]
    for quota, period in _cgroup_limits(UNIFIED, "cpu.max"):
        limits.append(max(1, quota // period))
    if granted := _slurm_number("CPUS_PER_TASK") or _slurm_number("CPUS_ON_NODE"):
        limits.append(granted)
    return min(limits)


def spare_memory() -> float:
    """Return the bytes that this process may take, beyond what it has."""
    process = psutil.Process()
    used = process.memory_info()
    spare = [psutil.virtual_memory().available]

    for limit in _resident_limits():
        # Where the process is already past a limit, its libraries evidently do not count.
        spare.append(limit - used.rss if limit > used.rss else limit)

    if psutil.LINUX:
        for ulimit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            soft_limit, _ = process.rlimit(ulimit)
            if soft_limit != psutil.RLIM_INFINITY:
                spare.append(soft_limit - taken)
    return float(min(spare))


def require_memory(
    needed: float, cause: str, available: float | None = None, advice: str = ""
) -> None:
    """Refuse what needs more bytes than are `available`, which by default is all that is spare."""
    if available is None:
        if needed <= NEGLIGIBLE_BYTES:
            return
        available = spare_memory()
    if needed > available:
        message = f"{cause} needs {in_bytes(needed)}, but {in_bytes(available)} is available"
        raise InputError(f"{message}. {advice}" if advice else message)


def in_bytes(size: float) -> str:
    """Write a number of bytes in MB or GB."""
    if size >= 1e9:
        return f"{size / 1e9:,.1f} GB"
    return f"{size / 1e6:.0f} MB"


def _resident_limits() -> list[int]:
    """List the limits that the cgroups and Slurm set on the bytes in memory."""
    in_version_2 = _cgroup_limits(UNIFIED, "memory.max")
    in_version_1 = _cgroup_limits("memory", "memory.limit_in_bytes")
    limits = [limit for (limit,) in in_version_2 + in_version_1]

    # A job may inherit one of these from the shell that submitted it, so only the larger is sure.
    granted = _slurm_number("MEM_PER_NODE")
    if for_each_core := _slurm_number("MEM_PER_CPU"):
        granted = max(granted, for_each_core * cores())
    if granted:
        limits.append(granted * MEBIBYTE)
    return limits


def _slurm_number(name: str) -> int:
    """Return the number in the variable SLURM_`name`, or 0 if there is none."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _cgroup_limits(controller: str, name: str) -> list[list[int]]:
    """List the numbers in the file `name` of this process's cgroup, and of each one above it."""
    limits = []
    for folder in _cgroup_folders(controller):
        if os.access(folder / name, os.R_OK):
            words = (folder / name).read_text().split()
            if words[0].isdecimal():  # Otherwise it is "max", which sets no limit.
                limits.append([int(word) for word in words])
    return limits


def _cgroup_folders(controller: str) -> list[Path]:
    """List the folders of this process's cgroup under `controller`, and of each one above it."""
    if not MEMBERSHIP.exists():
        return []
    folders = []
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, group_name = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(group_name.lstrip("/"))
            folders += [CGROUPS / controllers / each for each in (group, *group.parents)]
    return folders
