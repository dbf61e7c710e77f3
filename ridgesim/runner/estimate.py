"""How long a run will take on this machine."""

import time

from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.numerics.threads import blas_threads
from ridgesim.progress import Progress
from ridgesim.runner.grid import Grid
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Jobs, Unit, seconds

PILOT = {
    "spectrum": {"kind": "power_law", "alpha": 2},
    "signal": {"kind": "top_k", "k": 9},
    "n": 600,
}
OVERHEAD = 2.5
"""Seconds to start, and to draw the figures."""


def wall_seconds(jobs: Jobs, units: list[Unit], allocation: Allocation) -> float:
    """Time a few trials of the costliest units, and scale the others' operation counts alike."""
    deadline, known, modelled, unknown = time.perf_counter() + 1, 0.0, 0.0, 0.0
    for unit in sorted(units, key=lambda unit: -seconds(jobs, [unit])):
        if jobs[unit.key].seconds < 0.5 and time.perf_counter() < deadline:
            known += seconds(jobs, [unit]) * _slowness(jobs, unit.key, allocation.threads)
            modelled += seconds(jobs, [unit])
        else:
            unknown += seconds(jobs, [unit])
    if unknown > 100 * modelled:
        pilot = Grid(read_study(Node(PILOT)), Progress("Planning")).jobs
        unknown *= _slowness(pilot, next(iter(pilot)), 1) / allocation.threads**0.7
    elif unknown:
        unknown *= known / modelled
    return OVERHEAD + (known + unknown) / allocation.workers


def _slowness(jobs: Jobs, key: str, threads: int) -> float:
    """A job's measured time over its modelled time."""
    trials, start = range(max(1, int(0.1 / jobs[key].seconds))), time.perf_counter()
    with blas_threads(threads):
        jobs[key].run(trials)
    return (time.perf_counter() - start) / (jobs[key].seconds * len(trials))
