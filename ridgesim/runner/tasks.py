"""Cutting the work into units, sharing units among shards, and bundling them into tasks."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from time import monotonic
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Values
from ridgesim.numerics.threads import blas_threads
from ridgesim.runner.job import Job, join_trials

TASKS_A_WORKER, TASK_SECONDS = 40, (0.2, 20)
"""With so many tasks, workers end together. Each still lasts between these two times."""
PATIENCE, LIMIT_SECONDS = 5, (3, 30)
"""A task stops after so many times its estimate, but never outside these two times."""
CLOCK_TICK = 1e-4
"""No piece of work counts as shorter than this, as a coarse clock may show no time at all."""
PIECES_A_SHARD = 8
"""With so many pieces to deal out, shards' costs differ by little."""
Jobs = dict[str, Job]


class Work(NamedTuple):
    """A job's size: its number of trials, and the estimated time of one."""

    trials: int
    seconds: float


Sizes = Mapping[str, Work | Job]


class Unit(NamedTuple):
    """Consecutive trials of one job."""

    key: str
    trials: range


@dataclass
class Outcome:
    """What came of a task's `units`. A trial that is neither finished nor failed is still to do.

    `failed` has what went wrong with a unit, and `seconds` the time spent on each job, by its key.
    """

    units: list[Unit]
    finished: dict[Unit, Values] = field(default_factory=dict)
    failed: dict[Unit, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def settled(self) -> list[Unit]:
        """List the units that this run will not try again."""
        return [*self.finished, *self.failed]

    @property
    def ran_out_of_time(self) -> bool:
        """Say whether the task handed back some of its trials untried."""
        return count(self.settled) < count(self.units)


@dataclass(frozen=True)
class Task:
    """Units that go to a worker together, and whose results are saved together.

    A task does not trust the estimate by which it was cut. When its time is up it hands back what
    it has finished, so that an interruption loses little however wrong the estimate was.
    """

    units: list[Unit]
    jobs: Jobs

    def __call__(self, threads: int) -> Outcome:
        """Run the units in turn, on so many BLAS `threads`, until they or the time run out."""
        outcome = Outcome(self.units)
        _keep_freed_memory()
        with blas_threads(threads):
            deadline = monotonic() + self.time_limit
            for unit in self.units:
                self._run_unit(unit, deadline, outcome)
                if monotonic() >= deadline:
                    break
        return outcome

    @property
    def time_limit(self) -> float:
        """Return the seconds after which the task starts no more trials."""
        return float(np.clip(PATIENCE * seconds(self.jobs, self.units), *LIMIT_SECONDS))

    def _run_unit(self, unit: Unit, deadline: float, outcome: Outcome) -> None:
        """Add to `outcome` as many of the unit's trials as there is time for, and at least one."""
        began = monotonic()
        pieces = []
        done = 0
        try:
            for trials, values in _run_until(self.jobs[unit.key], unit.trials, deadline):
                pieces.append(values)
                done += len(trials)
        except Exception as error:  # One unit's failure must not cost the others.
            outcome.failed[Unit(unit.key, unit.trials[done:])] = f"{type(error).__name__}: {error}"

        if pieces:
            outcome.finished[Unit(unit.key, unit.trials[:done])] = join_trials(pieces)
        outcome.seconds[unit.key] = outcome.seconds.get(unit.key, 0) + monotonic() - began


def _run_until(job: Job, trials: range, deadline: float) -> Iterator[tuple[range, Values]]:
    """Yield the leading `trials` with their values, a few at a time, until the `deadline`.

    The first trial runs alone, to be timed. Each later piece should take half of the time left.
    """
    size = 1
    while trials:
        piece = trials[:size]
        began = monotonic()
        yield piece, job.run(piece)

        now = monotonic()
        if now >= deadline:
            return
        seconds_a_trial = max(now - began, CLOCK_TICK) / len(piece)
        size = max(1, int((deadline - now) / 2 / seconds_a_trial))
        trials = trials[len(piece) :]


@cache
def _keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep smaller ones for reuse.

    Otherwise it returns them to the system, and small trials spend a third of their time on page
    faults. The block is just under the 32 MiB from which glibc stops learning.
    """
    np.empty(2**22 - 2**10)


def seconds(jobs: Sizes, units: list[Unit]) -> float:
    return sum(jobs[key].seconds * len(trials) for key, trials in units)


def count(units: list[Unit]) -> int:
    return sum(len(unit.trials) for unit in units)


def everything(jobs: Sizes) -> list[Unit]:
    return [Unit(key, range(job.trials)) for key, job in jobs.items()]


def shards(jobs: Sizes, number: int) -> list[list[Unit]]:
    """Shares of nearly equal cost. They depend on the study alone, not on what is finished."""
    grain = seconds(jobs, everything(jobs)) / (PIECES_A_SHARD * number)
    pieces = []
    for key, job in sorted(jobs.items()):
        parts = min(job.trials, math.ceil(job.trials * job.seconds / grain))
        ends = [job.trials * k // parts for k in range(parts + 1)]
        pieces += [Unit(key, range(ends[k], ends[k + 1])) for k in range(parts)]
    shares: list[list[Unit]] = [[] for _ in range(number)]
    loads = [(0.0, k) for k in range(number)]
    for piece in sorted(pieces, key=lambda piece: -seconds(jobs, [piece])):
        load, k = loads[0]
        heapq.heapreplace(loads, (load + seconds(jobs, [piece]), k))
        shares[k].append(piece)
    return shares


def missing(units: list[Unit], done: list[Unit]) -> list[Unit]:
    """The parts of `units` that are not among those `done`, which may overlap."""
    finished = defaultdict(list)
    for key, trials in sorted(done, key=lambda unit: unit.trials.start):
        finished[key].append(trials)
    found = []
    for key, trials in units:
        start = trials.start
        for span in [*finished[key], range(trials.stop, trials.stop)]:
            if gap := range(start, min(span.start, trials.stop)):
                found.append(Unit(key, gap))
            start = max(start, span.stop)
    return found


def missing_by_shard(jobs: Sizes, number: int | None, done: list[Unit]) -> list[list[Unit]]:
    """The unfinished units of each shard. Without a `number` of shards there is one list."""
    left: dict[str, list[range]] = defaultdict(list)
    for key, trials in missing(everything(jobs), done):
        left[key].append(trials)
    return [
        [
            Unit(key, overlap)
            for key, trials in share
            for gap in left[key]
            if (overlap := range(max(gap.start, trials.start), min(gap.stop, trials.stop)))
        ]
        for share in (shards(jobs, number) if number else [everything(jobs)])
    ]


def bundle(jobs: Jobs, units: list[Unit], workers: int) -> list[Task]:
    """Tasks long enough that files stay few, and short enough that an interruption loses little."""
    target = float(np.clip(seconds(jobs, units) / (TASKS_A_WORKER * workers), *TASK_SECONDS))
    groups: list[list[Unit]] = []
    room = 0.0
    for key, trials in sorted(units, key=lambda unit: -jobs[unit.key].seconds):
        each = jobs[key].seconds
        while trials:
            if room < each:
                groups.append([])
                room = target
            size = min(max(int(room / each), 1), len(trials))
            groups[-1].append(Unit(key, trials[:size]))
            trials, room = trials[size:], room - size * each
    return [Task(group, {key: jobs[key] for key, _ in group}) for group in groups]
