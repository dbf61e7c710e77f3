"""Cutting the work into units, sharing units among shards, and bundling them into tasks."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Values
from ridgesim.numerics.threads import blas_threads
from ridgesim.runner.job import Job

TASKS_A_WORKER, TASK_SECONDS = 40, (0.2, 20)
"""With so many tasks, workers end together. Each still lasts between these two times."""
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


Outcome = list[tuple[Unit, Values | str]]
"""Each unit's values, or what went wrong with it."""


@dataclass(frozen=True)
class Task:
    """Units that go to a worker together, and whose results are saved together."""

    units: list[Unit]
    jobs: Jobs

    def __call__(self, threads: int) -> Outcome:
        outcome: Outcome = []
        _keep_freed_memory()
        with blas_threads(threads):
            for unit in self.units:
                try:
                    outcome.append((unit, self.jobs[unit.key].run(unit.trials)))
                except Exception as error:  # One unit's failure must not cost the others.
                    outcome.append((unit, f"{type(error).__name__}: {error}"))
        return outcome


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
