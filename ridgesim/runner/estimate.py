"""How long a run will take on this machine, from a few seconds of its own trials."""

import _thread
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.numerics.threads import blas_threads
from ridgesim.runner.grid import Grid
from ridgesim.runner.job import Job
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Jobs, Unit, seconds
from ridgesim.system.progress import Progress

REFERENCE_CONFIG = {
    "spectrum": {"kind": "power_law", "alpha": 2},
    "signal": {"kind": "top_k", "k": 9},
    "n": 600,
}
"""Its trials show this machine's speed, where the run's own are too long to time."""
OVERHEAD = 2.5
"""Seconds to start, and to draw the figures."""
TIMING_SECONDS = 1.0
"""Jobs are timed for about so long in all."""
JOB_TIMING_SECONDS = 0.1
"""Each is timed for about so long."""
RETIMINGS = 2
"""A quick trial is timed again so many times, in ever larger stacks."""
LONGEST_TIMED = 0.5
"""A trial is timed only if its estimate is below so many seconds."""
GIVE_UP_SECONDS = 2.0
"""If its estimate was wrong, it is abandoned after so long."""
MOST_EXTRAPOLATED = 100
"""The timed work speaks for at most so many times as much work."""
THREAD_EXPONENT = 0.7
"""With t BLAS threads, a large trial is about t to this power times as fast."""


class Duration(NamedTuple):
    """A run's `seconds` by the clock. They are a lower bound if a trial had to be abandoned."""

    seconds: float
    is_lower_bound: bool


def estimate_duration(jobs: Jobs, units: list[Unit], allocation: Allocation) -> Duration:
    """Time a few trials of the costliest units, and scale the others' estimates alike.

    Call it from the main thread, as only that can be interrupted.
    """
    deadline = perf_counter() + TIMING_SECONDS
    measured = 0.0  # What the timed units will take on this machine.
    estimated = 0.0  # What the same units take by their estimates.
    untimed = 0.0
    is_lower_bound = False
    for unit in sorted(units, key=lambda unit: -seconds(jobs, [unit])):
        if jobs[unit.key].seconds < LONGEST_TIMED and perf_counter() < deadline:
            trial = _time_a_trial(jobs[unit.key], allocation.threads)
            measured += trial.seconds * len(unit.trials)
            estimated += seconds(jobs, [unit])
            is_lower_bound |= trial.is_lower_bound
        else:
            untimed += seconds(jobs, [unit])

    if untimed > MOST_EXTRAPOLATED * estimated:
        untimed *= machine_slowness() / allocation.threads**THREAD_EXPONENT
    elif untimed:
        untimed *= measured / estimated
    return Duration(OVERHEAD + (measured + untimed) / allocation.workers, is_lower_bound)


def machine_slowness() -> float:
    """Return how many times as long as the reference core one of this machine's cores takes."""
    [job] = Grid(read_study(Node(REFERENCE_CONFIG)), Progress("Planning")).jobs.values()
    return _time_a_trial(job, threads=1).seconds / job.seconds


def _time_a_trial(job: Job, threads: int) -> Duration:
    """Time one trial alone. If that is quick, time as many together as there is time for."""
    with blas_threads(threads):
        try:
            with _interrupted_after(GIVE_UP_SECONDS):
                each = _seconds_each(job, 1)
                # The first trial may load libraries, and trials in a stack share their calls.
                for _ in range(RETIMINGS):
                    if each < JOB_TIMING_SECONDS:
                        each = _seconds_each(job, math.ceil(JOB_TIMING_SECONDS / RETIMINGS / each))
        except _OutOfTime:
            return Duration(GIVE_UP_SECONDS, is_lower_bound=True)
    return Duration(each, is_lower_bound=False)


def _seconds_each(job: Job, trials: int) -> float:
    began = perf_counter()
    job.run(range(trials))
    return (perf_counter() - began) / trials


class _OutOfTime(BaseException):
    """It is no `Exception`, so that a user's own code does not catch it."""


@contextmanager
def _interrupted_after(limit: float) -> Iterator[None]:
    """Raise `_OutOfTime` inside the block after `limit` seconds. Windows has no alarm signal."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    timer = threading.Timer(limit, _thread.interrupt_main, [signal.SIGTERM])
    usual_handler = signal.signal(signal.SIGTERM, interrupt)
    try:
        timer.start()
        yield
        timer.cancel()
        timer.join()  # An interruption that is already on its way must still find this handler.
    finally:
        timer.cancel()
        signal.signal(signal.SIGTERM, usual_handler)
