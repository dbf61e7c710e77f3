"""Running units, and handing over their values as they arrive."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from ridgesim.errors import RunError
from ridgesim.model.terms import Values
from ridgesim.numerics.floats import Array
from ridgesim.progress import Progress
from ridgesim.runner import backends
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Jobs, Unit, bundle, seconds

Keep = Callable[[dict[Unit, Values]], None]


class Results:
    """Each job's values, and the `units` that have been added."""

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.values: dict[str, Values] = {}
        self.units: list[Unit] = []

    def add(self, finished: dict[Unit, Values]) -> None:
        for (key, trials), values in finished.items():
            if key not in self.values:
                room = partial(_room, self.jobs[key].trials)
                self.values[key] = {name: terms.apply(room) for name, terms in values.items()}
            for name, terms in values.items():
                wanted = max(self.jobs[key].trials - trials.start, 0)  # A run may have had more.
                self.values[key][name][trials.start : trials.stop] = terms[:wanted]
        self.units += finished


def _room(trials: int, like: Array) -> Array:
    return np.empty((trials, like.shape[1]))


def execute(jobs: Jobs, units: list[Unit], where: Allocation | Any, keep: Keep) -> None:
    """Run on an allocation of this machine, or on a Dask client. Failures are raised at the end."""
    if isinstance(where, Allocation):
        outcomes = backends.locally(bundle(jobs, units, where.workers), where)
    else:
        outcomes = backends.on_dask(bundle(jobs, units, sum(where.nthreads().values()) or 1), where)
    failures = []
    with closing(outcomes), Progress("Simulating", seconds(jobs, units)) as progress:
        for outcome in outcomes:
            if finished := {unit: found for unit, found in outcome if not isinstance(found, str)}:
                keep(finished)
            failures += [
                f"  {jobs[key].label}, trials {trials[0]} to {trials[-1]}: {found}"
                for (key, trials), found in outcome
                if isinstance(found, str)
            ]
            progress.add(seconds(jobs, [unit for unit, _ in outcome]))
    if failures:
        more = [f"  and {len(failures) - 20} more"] * (len(failures) > 20)
        raise RunError(
            "\n".join(["these units failed, and all others finished:", *failures[:20], *more])
        )
