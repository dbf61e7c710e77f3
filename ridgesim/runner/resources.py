"""How a run spends the machine's cores and memory."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from ridgesim.numerics.threads import blas_threads, current_blas_threads
from ridgesim.runner.job import Job
from ridgesim.runner.tasks import Jobs, Unit, count, seconds
from ridgesim.system import machine

IMPORTS = 220e6
"""The bytes that the libraries take in the main process."""
WORKER = 150e6
"""The bytes that they take in each worker."""
START = 1.5
"""Work shorter than this many seconds is done sooner than workers would start."""
THREADED_SECONDS = 0.02
"""A shorter trial gains nothing from BLAS threads. On a busy machine they wait for one another,
and can make it fifty times as slow."""


@dataclass(frozen=True)
class Allocation:
    """A run's share of this machine. With one worker, the main process does the work itself."""

    workers: int
    threads: int
    """BLAS threads in each worker."""
    cores: int | None = None
    """The cores that the user allowed, or None for all."""
    table_bytes: float = 0
    """The memory that is left free for the tables."""
    largest_job: Job | None = None
    """The job whose trials take the most memory."""

    @property
    def trial_bytes(self) -> float:
        """Return the most memory that a worker needs for its trials."""
        return self.largest_job.engine.footprint.memory if self.largest_job else 0

    @property
    def memory(self) -> float:
        """Return the bytes that the run has still to take."""
        libraries = WORKER if self.workers > 1 else 0
        return self.table_bytes + self.workers * (self.trial_bytes + libraries)

    def checked(self) -> "Allocation":
        """Return this allocation, unless the run would not fit in memory even on one worker."""
        needed = self.trial_bytes + self.table_bytes
        if self.largest_job and self.trial_bytes > self.table_bytes:
            job = self.largest_job
            machine.require_memory(needed, f"a trial of {job.label}", advice=job.engine.advice)
        else:
            machine.require_memory(needed, "this many rows")
        return self


def using_cores(cores: int | None) -> AbstractContextManager[None]:
    """Keep BLAS within `cores`, or within all that this process may use, inside a `with` block.

    It is for the work of the main process, such as planning and drawing. Tasks set their own limit.
    """
    usable = machine.cores()
    return blas_threads(min(cores or usable, usable, current_blas_threads()))


def allocate(jobs: Jobs, units: list[Unit], cores: int | None, table_bytes: float) -> Allocation:
    """Spend so many `cores`, or all, on `units`, and leave `table_bytes` for their results."""
    allowed = cores or machine.cores()
    to_run = [jobs[unit.key] for unit in units]
    largest = max(to_run, key=lambda job: job.engine.footprint.memory, default=None)

    workers = 1
    if largest and allowed > 1 and seconds(jobs, units) >= START:
        worker_bytes = largest.engine.footprint.memory + WORKER
        room_for = int((machine.spare_memory() - table_bytes) // worker_bytes)
        workers = max(1, min(allowed, count(units), room_for))

    threads = 1
    if allowed > 1 and any(map(_gains_from_threads, to_run)):
        threads = max(1, min(allowed, machine.cores()) // workers)
    return Allocation(workers, threads, cores, table_bytes, largest)


def _gains_from_threads(job: Job) -> bool:
    """Say whether a job's matrices are large. Those that are worth stacking never are."""
    footprint = job.engine.footprint
    return footprint.batch == 1 and footprint.seconds >= THREADED_SECONDS
