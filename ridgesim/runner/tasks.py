"""Cutting the work into units, sharing units among shards, and bundling them into tasks."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgesim import linalg
from ridgesim.floats import Array
from ridgesim.runner.experiment import Experiment
from ridgesim.runner.grid import Job

Jobs = dict[str, Job]
Done = dict[str, np.ndarray]
"""For each job, which trials are finished."""


class Unit(NamedTuple):
    """Consecutive trials of one job."""

    key: str
    trials: range


Outcome = list[tuple[Unit, Array | str]]
"""Each unit's values, or what went wrong with it."""


@dataclass(frozen=True)
class Task:
    """Units that go to a worker together, and whose results are saved together."""

    units: list[Unit]
    experiments: dict[str, Experiment]

    def __call__(self, threads: int) -> Outcome:
        outcome: Outcome = []
        with linalg.threads(threads):
            for unit in self.units:
                try:
                    outcome.append((unit, self.experiments[unit.key].run(unit.trials)))
                except Exception as error:  # One unit's failure must not cost the others.
                    outcome.append((unit, f"{type(error).__name__}: {error}"))
        return outcome


def seconds(jobs: Jobs, units: list[Unit]) -> float:
    return sum(jobs[key].seconds * len(trials) for key, trials in units)


def count(units: list[Unit]) -> int:
    return sum(len(unit.trials) for unit in units)


def everything(jobs: Jobs) -> list[Unit]:
    return [Unit(key, range(job.trials)) for key, job in jobs.items()]


def shards(jobs: Jobs, number: int) -> list[list[Unit]]:
    """Shares of nearly equal cost. They depend on the study alone, not on what is finished."""
    grain = seconds(jobs, everything(jobs)) / (8 * number)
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


def missing(units: list[Unit], done: Done) -> list[Unit]:
    """The parts of `units` that are not finished."""
    found = []
    for key, trials in units:
        wanted = ~done[key][trials.start : trials.stop]
        ends = trials.start + np.flatnonzero(np.diff(wanted, prepend=False, append=False))
        found += [Unit(key, range(*pair)) for pair in ends.reshape(-1, 2).tolist()]
    return found


def bundle(jobs: Jobs, units: list[Unit], workers: int) -> list[Task]:
    """Tasks long enough that files stay few, and short enough that an interruption loses little."""
    target = min(max(seconds(jobs, units) / (40 * workers), 0.2), 20)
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
    return [Task(group, {key: jobs[key].experiment for key, _ in group}) for group in groups]
