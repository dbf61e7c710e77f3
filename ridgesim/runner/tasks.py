"""Cutting the work into units, sharing units among shards, and bundling them into tasks."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from time import monotonic
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Values
from ridgesim.numerics.threads import blas_threads
from ridgesim.runner.job import Job, join_trials

TASKS_A_WORKER = 40
"""With so many tasks each, workers end at nearly the same time."""
TASK_SECONDS = (0.2, 20)
"""A task's estimate still lies between these, so that parts are few and little is unsaved."""
PATIENCE = 5
"""A task stops when it has taken so many times its estimate."""
LIMIT_SECONDS = (3, 30)
"""That limit still lies between these, so that a worker has time to start and then loses little."""
CLOCK_TICK = 1e-4
"""No piece of work counts as shorter than this, as a coarse clock may show no time at all."""
PIECES_A_SHARD = 8
"""With so many pieces to deal out, shards' costs differ by little."""
GLIBC_LEARNED_BYTES = 2**25 - 2**13
"""Just under 32 MiB, the largest freed block from which glibc learns."""

Jobs = dict[str, Job]
"""Each job by its key, which names all that decides its values."""


class Work(NamedTuple):
    """A job's size: its number of trials, and the estimated time of one."""

    trials: int
    seconds: float


Sizes = Mapping[str, Work | Job]
"""Jobs by their keys, where only their sizes matter."""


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
    """Free one large block, which teaches glibc to keep smaller ones for reuse.

    Otherwise it returns them to the system, and small trials spend a third of their time on page
    faults.
    """
    np.empty(GLIBC_LEARNED_BYTES, np.uint8)


def seconds(jobs: Sizes, units: list[Unit]) -> float:
    """Return the estimated time of all the units' trials."""
    return sum(jobs[key].seconds * len(trials) for key, trials in units)


def count(units: list[Unit]) -> int:
    """Count the units' trials."""
    return sum(len(unit.trials) for unit in units)


def everything(jobs: Sizes) -> list[Unit]:
    """Return a unit for each job, with all of its trials."""
    return [Unit(key, range(job.trials)) for key, job in jobs.items()]


def shards(jobs: Sizes, number: int) -> list[list[Unit]]:
    """Deal the work into shares of nearly equal cost, whatever is already finished.

    The costliest piece is dealt first, and each piece goes to the share that has least so far.
    """
    pieces = _pieces(jobs, PIECES_A_SHARD * number)
    pieces.sort(key=lambda piece: -seconds(jobs, [piece]))

    shares: list[list[Unit]] = [[] for _ in range(number)]
    loads = [(0.0, shard) for shard in range(number)]  # A heap, with the least load first.
    for piece in pieces:
        load, shard = loads[0]
        shares[shard].append(piece)
        heapq.heapreplace(loads, (load + seconds(jobs, [piece]), shard))
    return shares


def _pieces(jobs: Sizes, number: int) -> list[Unit]:
    """Cut each job evenly, into single trials or pieces of at most 1/`number` of all the work."""
    longest = seconds(jobs, everything(jobs)) / number
    pieces = []
    for key, job in sorted(jobs.items()):
        cuts = min(job.trials, math.ceil(job.trials * job.seconds / longest))
        ends = [job.trials * cut // cuts for cut in range(cuts + 1)]
        pieces += [Unit(key, range(start, stop)) for start, stop in pairwise(ends)]
    return pieces


def missing(units: list[Unit], done: list[Unit]) -> list[Unit]:
    """Return the trials of `units` that are not among those `done`, which may overlap."""
    done_by_job = _by_job(done)
    return [Unit(key, gap) for key, trials in units for gap in _gaps(trials, done_by_job[key])]


def missing_by_shard(jobs: Sizes, number: int | None, done: list[Unit]) -> list[list[Unit]]:
    """List the unfinished units of each shard. Without a `number` of shards there is one list."""
    gaps_by_job = _by_job(missing(everything(jobs), done))
    shares = shards(jobs, number) if number else [everything(jobs)]

    def unfinished(share: list[Unit]) -> Iterator[Unit]:
        for key, trials in share:
            for gap in gaps_by_job[key]:
                overlap = range(max(gap.start, trials.start), min(gap.stop, trials.stop))
                if overlap:
                    yield Unit(key, overlap)

    return [list(unfinished(share)) for share in shares]


def _by_job(units: list[Unit]) -> dict[str, list[range]]:
    """Gather each job's ranges of trials, in order of their starts. Any other job has none."""
    ranges = defaultdict(list)
    for key, trials in sorted(units, key=lambda unit: unit.trials.start):
        ranges[key].append(trials)
    return ranges


def _gaps(trials: range, done: list[range]) -> list[range]:
    """Return the stretches of `trials` outside the ranges `done`, which are in order of start."""
    gaps = []
    start = trials.start
    for stretch in done:
        gaps.append(range(start, min(stretch.start, trials.stop)))
        start = max(start, stretch.stop)
    gaps.append(range(start, trials.stop))
    return [gap for gap in gaps if gap]


def bundle(jobs: Jobs, units: list[Unit], workers: int) -> list[Task]:
    """Pack `units` into tasks of about equal length, with the longest trials first."""
    even_share = seconds(jobs, units) / (TASKS_A_WORKER * workers)
    task_seconds = float(np.clip(even_share, *TASK_SECONDS))

    groups: list[list[Unit]] = []
    room = 0.0  # The seconds that the last group has left.
    for key, trials in sorted(units, key=lambda unit: -jobs[unit.key].seconds):
        trial_seconds = jobs[key].seconds
        while trials:
            if room < trial_seconds:
                groups.append([])
                room = task_seconds
            taken = trials[: max(1, int(room / trial_seconds))]
            groups[-1].append(Unit(key, taken))
            room -= len(taken) * trial_seconds
            trials = trials[len(taken) :]
    return [Task(group, {key: jobs[key] for key, _ in group}) for group in groups]
