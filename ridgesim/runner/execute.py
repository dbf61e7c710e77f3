"""Running units, and handing over their values as they arrive."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ridgesim.errors import RunError
from ridgesim.model.feature_kernel import release_eigenvectors
from ridgesim.model.terms import Values
from ridgesim.runner import backends
from ridgesim.runner.job import Job
from ridgesim.runner.resources import Allocation, allocate
from ridgesim.runner.tasks import Jobs, Outcome, Unit, bundle, missing, seconds
from ridgesim.system.progress import Progress

Where = Allocation | Any
"""A share of this machine, or a Dask client."""
Keep = Callable[[dict[Unit, Values]], None]
"""What is done with each task's values, such as saving them."""
LARGEST_CORRECTION = 100
"""A round raises an estimate at most so many times, as a passing stall may have misled it."""
FAILURES_SHOWN = 20
"""Any more are only counted, as they usually share a cause."""


class Results:
    """Each job's values, and the `units` that have been added."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.values: dict[str, Values] = {}
        self.units: list[Unit] = []

    def add(self, finished: dict[Unit, Values]) -> None:
        """Copy each unit's values to the rows of its trials."""
        for (key, trials), values in finished.items():
            wanted = self.jobs[key].trials
            if key not in self.values:
                self.values[key] = _empty_values(wanted, like=values)

            # Saved work may come from a run that had more trials than this one.
            usable = max(wanted - trials.start, 0)
            for name, terms in values.items():
                self.values[key][name][trials.start : trials.stop] = terms[:usable]
        self.units += finished


def _empty_values(trials: int, like: Values) -> Values:
    """Make an array of shape (trials, points) for each term of each quantity in `like`."""
    return {
        name: terms.apply(lambda term: np.empty((trials, term.shape[1])))
        for name, terms in like.items()
    }


def execute(jobs: Jobs, units: list[Unit], where: Where, keep: Keep) -> None:
    """Run `units` on an allocation of this machine or on a Dask client, and `keep` their values.

    One round is enough unless tasks run out of time. What they leave is then shared out again, by
    estimates that the round has corrected. Failures are raised at the end.
    """
    failures: dict[Unit, str] = {}
    corrected = jobs
    with Progress("Simulating", seconds(jobs, units)) as progress:
        while units:
            timings = _Timings(corrected)
            with closing(_start_round(corrected, units, where)) as outcomes:
                for outcome in outcomes:
                    if outcome.finished:
                        keep(outcome.finished)
                    failures |= outcome.failed
                    timings.add(outcome)
                    progress.add(seconds(jobs, outcome.settled))

            units = missing(units, timings.settled)
            corrected = {key: timings.corrected_job(key) for key, _ in units}
            if units and isinstance(where, Allocation):
                where = allocate(corrected, units, where.cores, where.table_bytes)
    release_eigenvectors()
    if failures:
        raise RunError(_describe(failures, jobs))


def _start_round(jobs: Jobs, units: list[Unit], where: Where) -> backends.Outcomes:
    """Bundle `units` into tasks for the workers there are, and yield the tasks' outcomes."""
    if isinstance(where, Allocation):
        return backends.locally(bundle(jobs, units, where.workers), where)
    workers = max(1, sum(where.nthreads().values()))
    return backends.on_dask(bundle(jobs, units, workers), where)


class _Timings:
    """The units that one round has `settled`, and each job's measured and estimated seconds."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.settled: list[Unit] = []
        self.measured: dict[str, float] = defaultdict(float)
        self.estimated: dict[str, float] = defaultdict(float)

    def add(self, outcome: Outcome) -> None:
        """Count a task's work."""
        self.settled += outcome.settled
        for unit in outcome.finished:
            self.estimated[unit.key] += seconds(self.jobs, [unit])
        for key in {unit.key for unit in outcome.finished}:
            self.measured[key] += outcome.seconds[key]

    def corrected_job(self, key: str) -> Job:
        """Return a job with its estimate raised by its own timings, or else by all the jobs'."""
        if not self.estimated:
            return self.jobs[key]
        timed = [key] if key in self.estimated else list(self.estimated)
        measured = sum(self.measured[each] for each in timed)
        estimated = sum(self.estimated[each] for each in timed)
        correction = float(np.clip(measured / estimated, 1, LARGEST_CORRECTION))
        return replace(self.jobs[key], slowness=correction * self.jobs[key].slowness)


def _describe(failures: dict[Unit, str], jobs: Jobs) -> str:
    """Return the message that names the failed units and their causes."""
    lines = [
        f"  {jobs[key].label}, trials {trials[0]} to {trials[-1]}: {cause}"
        for (key, trials), cause in failures.items()
    ]
    if len(lines) > FAILURES_SHOWN:
        lines[FAILURES_SHOWN:] = [f"  and {len(lines) - FAILURES_SHOWN} more"]
    return "\n".join(["these units failed, and all others finished:", *lines])
