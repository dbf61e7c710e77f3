"""How a run spends the machine's cores and memory."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from ridgesim import machine
from ridgesim.numerics.threads import blas_threads, current_blas_threads
from ridgesim.runner.tasks import Jobs, Unit, count, seconds

IMPORTS, WORKER = 220e6, 150e6
"""The bytes of libraries in the main process, and in a worker."""
START = 1.5
"""Work shorter than this many seconds is done sooner than workers would start."""


@dataclass(frozen=True)
class Allocation:
    """Worker processes, BLAS threads in each, and the bytes that the run has still to take.

    `least` is what it would take with one worker, and `cause` what needs most of that.
    `cores` and `tables` are what `allocate` was given, so that the work left can be placed again.
    """

    workers: int
    threads: int
    memory: float = 0
    least: float = 0
    cause: str = ""
    advice: str = ""
    cores: int | None = None
    tables: float = 0

    def checked(self) -> "Allocation":
        machine.require_memory(self.least, self.cause, advice=self.advice)
        return self


def using_cores(cores: int | None) -> AbstractContextManager[None]:
    """Keep BLAS within `cores`, or within all that this process may use, inside a `with` block.

    It is for the work of the main process, such as planning and drawing. Tasks set their own limit.
    """
    usable = machine.cores()
    return blas_threads(min(cores or usable, usable, current_blas_threads()))


def allocate(jobs: Jobs, units: list[Unit], wanted: int | None, tables: float) -> Allocation:
    """Spend `wanted` cores, or all, on `units`, leaving `tables` bytes for their results."""
    available = wanted or machine.cores()
    footprints = {key: jobs[key].engine.footprint for key, _ in units}
    largest = max(footprints, key=lambda key: footprints[key].memory, default=None)
    each = footprints[largest].memory if largest else 0
    workers = min(available, count(units)) if seconds(jobs, units) >= START else 1
    if workers > 1:
        workers = int(max(1, min(workers, (machine.spare_memory() - tables) // (each + WORKER))))
    threads = 1  # More only slow down the small matrices that are worth batching.
    if available > 1 and any(footprint.batch == 1 for footprint in footprints.values()):
        threads = max(1, min(available, machine.cores()) // workers)
    memory = tables + workers * each + (workers * WORKER if workers > 1 else 0)
    cause, advice = "this many rows", ""
    if largest and each > tables:
        cause, advice = f"a trial of {jobs[largest].label}", jobs[largest].engine.advice
    return Allocation(workers, threads, memory, each + tables, cause, advice, wanted, tables)
