"""A sweep from end to end: what `run`, `merge`, `submit` and the Python calls share."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from operator import index
from pathlib import Path
from time import perf_counter
from typing import Any, SupportsIndex

import pyarrow as pa

from ridgesim.common.values import counted, show
from ridgesim.config import document, yaml_file
from ridgesim.config.case import Study
from ridgesim.config.study import OPTIONAL, read_study
from ridgesim.errors import InputError, RunError
from ridgesim.model.empirical import Eigenvalues, Listed
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.memo import Memo
from ridgesim.model.terms import Values
from ridgesim.plots import layout
from ridgesim.runner import resources, tasks
from ridgesim.runner.estimate import machine_slowness
from ridgesim.runner.execute import Results, Where, execute
from ridgesim.runner.grid import Grid
from ridgesim.runner.missing_theory import missing_theory
from ridgesim.runner.resources import Allocation
from ridgesim.runner.table_memory import (
    NO_TABLES,
    RETURNED_TABLES,
    THEORY_BYTES,
    THEORY_TABLE,
    WRITTEN_TABLES,
)
from ridgesim.runner.tasks import Unit, Work
from ridgesim.store import memos, parts, record, tables
from ridgesim.store.folder import Folder
from ridgesim.store.outputs import publishing
from ridgesim.store.record import Record
from ridgesim.sweeps.rates import refresh_rates
from ridgesim.system.machine import in_bytes
from ridgesim.system.progress import Progress, notice
from ridgesim.tables import build
from ridgesim.theory import best_penalty

Config = str | os.PathLike[str] | Mapping[str, Any]
Precheck = Callable[[Study], None]
"""A check of the study that comes before planning, which for a large grid takes minutes."""
LONG_PLANNING = 10
"""The user is told beforehand if kernels take more than so many seconds to decompose."""


class Sweep:
    """A checked study, its grid, and the folder for its results if it has one."""

    def __init__(
        self, read: Callable[[], Study], folder: Folder | None, precheck: Precheck
    ) -> None:
        """Read a study and plan it. All that is wrong with it is found here, before any trial."""
        self._folder = folder
        began = perf_counter()
        self._memo = memos.of_folder(folder) if folder else Memo(read=lambda name: None)
        with Progress("Planning") as progress, self._memo.in_use():
            self.study = read()
            precheck(self.study)
            _mention_large_kernels(self.study, self._memo)
            self.grid = Grid(self.study, progress)
        self.planning_seconds = perf_counter() - began
        self.jobs = self.grid.jobs
        self.work = {key: Work(job.trials, job.seconds) for key, job in self.jobs.items()}

        _mention_round_off(self.study)
        for sentence in missing_theory(self.grid.blocks):
            notice(sentence)
        if self.study.plot:  # A mistake there must not wait for the end of the run.
            names = {name for block in self.grid.blocks for name in block.columns}
            layout.read(self.study.plot, names)

    @classmethod
    def open(
        cls,
        config: Config,
        out: str | os.PathLike[str] | None,
        precheck: Precheck = NO_TABLES.require_room,
    ) -> "Sweep":
        """Plan a config: a mapping, the path of a YAML file, or that of a run's record.

        Without `out`, a file's results go to its usual folder, and a mapping's are not saved.
        """
        folder = None if out is None else Folder(out)
        if not isinstance(config, str | os.PathLike):
            return cls(lambda: read_study(document.Node(config)), folder, precheck)

        path = Path(config).expanduser()
        if origin := Folder.holding(path):
            return cls(
                lambda: record.study_of(record.read(path), origin), folder or origin, precheck
            )
        folder = folder or Folder.for_config(path)
        return cls(lambda: read_study(yaml_file.read(path)), folder, precheck)

    @classmethod
    def of_keywords(cls, **keys: object) -> "Sweep":
        """Plan a Python call's keywords. One that may be left out is None if it was."""
        omitted = [key for key in (*OPTIONAL, "trials") if keys.get(key) is None]
        config = {key: value for key, value in keys.items() if key not in omitted}
        return cls.open(config, None, _require_room_for_one_table)

    @classmethod
    def started_in(cls, folder: Folder) -> "Sweep":
        """Plan the folder's current config again, in order to build its tables."""

        def read() -> Study:
            return record.study_of(record.current(folder), folder)

        return cls(read, folder, WRITTEN_TABLES.require_room)

    @property
    def saves(self) -> bool:
        """Say whether the sweep has a folder."""
        return self._folder is not None

    @property
    def folder(self) -> Folder:
        """Return the folder of a sweep that `saves`."""
        assert self._folder
        return self._folder

    def what_was_read(self) -> list[str]:
        """Return a sentence on each spectrum that came from a user's file or named array."""
        spectra = dict.fromkeys(spectrum for case in self.study.cases for spectrum in case.spectra)
        return [
            f"{spectrum.label}: {spectrum.contents}."
            for spectrum in spectra
            if isinstance(spectrum, Listed) and spectrum.name and not spectrum.formulas
        ]

    def advice(self) -> list[str]:
        """Return what the user might try next. It follows the results, which matter more."""
        return [*_on_negative_penalties(self.grid), *self.grid.advice]

    def mention_advice(self) -> None:
        """Print the advice on standard error."""
        for sentence in self.advice():
            notice(sentence)

    def describe(self, shards: int | None) -> Record:
        """Return the record of this sweep, when it is run in so many `shards`."""
        return record.describe(self.study, self.work, shards)

    def begin(self, shards: int | None = None) -> None:
        """Make this the folder's current sweep."""
        record.begin(self.study, self.describe(shards), self.folder)
        self.save_memo()

    def save_memo(self) -> None:
        """Keep the slow results of planning, for a rerun and for other shards."""
        memos.save(self._memo, self.folder)

    def missing(self, shards: int | None = None) -> list[list[Unit]]:
        """List the unfinished units of each shard. Without shards there is one list."""
        return tasks.missing_by_shard(self.work, shards, parts.saved(self.folder, self.work))

    def table_memory(self, whole: bool) -> float:
        """Return the bytes that the tables take, with the trials table held `whole` or not."""
        sizes = RETURNED_TABLES if whole else WRITTEN_TABLES
        return sizes.bytes_for(self.study.points, self.grid.rows)

    def peak_memory(self, after_planning: float) -> float:
        """Return the peak bytes of a process that plans this sweep, and then takes so many more."""
        lasting = resources.IMPORTS + THEORY_BYTES * self.study.points
        while_reading = 0.0  # Inputs are read one at a time, so only the largest excess counts.
        for kind in self.study.inputs:
            once_read, at_peak = kind.memory
            lasting += once_read
            while_reading = max(while_reading, at_peak - once_read)
        return lasting + max(while_reading, after_planning)

    def place(self, units: list[Unit], cores: int | None, table_bytes: float) -> Allocation:
        """Fit `units` to this machine's cores and memory, and leave `table_bytes` free."""
        return resources.allocate(self.jobs, units, cores, table_bytes)

    def compute(
        self, units: list[Unit], where: Where, after_saving: Callable[[], None] = lambda: None
    ) -> None:
        """Run `units`, and save each task's values as they arrive."""

        def keep(finished: dict[Unit, Values]) -> None:
            parts.save(self.folder, finished)
            after_saving()

        execute(self.jobs, units, where, keep)

    def saved_results(self) -> Results:
        """Gather every job's values from the saved parts."""
        results = Results(self.jobs)
        for finished in parts.load(self.folder, self.jobs):
            results.add(finished)
        if tasks.missing(tasks.everything(self.work), results.units):
            raise RunError(
                f"{self.folder.root} lacks saved work for this config. It was lost, or made with "
                "another NumPy, or on a machine that finds another rank for your data: run it again"
            )
        return results

    def finish(self, results: Results, shards: int | None = None) -> pa.Table:
        """Write the tables and figures, and return the summary."""
        with Progress("Writing the tables and figures"):
            # Only now is matplotlib worth importing.
            from ridgesim.plots.redrawing import draw_if_changed

            summary = build.summary(self.grid, results)
            folder = self.folder
            described = self.describe(shards)
            record.prepare(self.study, folder)

            # Another config may have begun in this folder since this one did.
            take_folder = partial(record.make_current, described, folder)
            with publishing(folder, described["rows_id"], take_folder) as outputs:
                tables.write(outputs, folder.trials, build.trials(self.grid, results), described)
                tables.write(outputs, folder.summary, [summary], described)
                draw_if_changed(outputs, summary, self.study)
            refresh_rates(folder, described)
        return summary

    def in_memory(self, cores: int | None, client: Any = None) -> Results:
        """Run everything, and save nothing."""
        units = tasks.everything(self.work)
        local_units = [] if client else units
        here = self.place(local_units, cores, self.table_memory(whole=True)).checked()

        results = Results(self.jobs)
        execute(self.jobs, units, client or here, results.add)
        return results


def _mention_large_kernels(study: Study, memo: Memo) -> None:
    """Say what planning will take, if it has large kernels to decompose."""
    spectra = [spectrum for case in study.cases for spectrum in case.spectra]
    kernels = [spectrum for spectrum in spectra if isinstance(spectrum, FeatureKernel)]
    kernels = [kernel for kernel in kernels if memo.read(kernel.memo_name()) is None]
    seconds = sum(kernel.decomposition_seconds for kernel in kernels)
    if seconds > LONG_PLANNING:
        seconds *= machine_slowness()
        peak = in_bytes(resources.IMPORTS + max(kernel.memory[1] for kernel in kernels))
        notice(
            f"Planning decomposes {counted(len(kernels), 'kernel')}, even in a dry run. "
            f"That takes about {seconds:,.0f} s and {peak}."
        )


def _mention_round_off(study: Study) -> None:
    """Tell the user of any listed eigenvalues that are taken as zero."""
    for spectrum in study.inputs:
        if isinstance(spectrum, Eigenvalues) and spectrum.round_off.any():
            dropped = counted(int(spectrum.round_off.sum()), "value")
            notice(
                f"{spectrum.label}: taking {dropped} as zero, for round-off. "
                "To keep every value, give multiplicities."
            )


def _on_negative_penalties(grid: Grid) -> list[str]:
    """Describe the first place where `optimal` gives λ = 0 and a negative λ is better."""
    for problem, n, tau in grid.optima_at_zero:
        try:
            gains = best_penalty.gains_below_zero(problem, n, tau)
        except InputError:
            continue  # The smallest eigenvalue that a sample will have is too small for float64.
        if gains.any():
            where = f"{problem.spectrum.label}, n = {show(n[gains.argmax()])}, τ = {tau:g}"
            return [
                f"The rule optimal keeps λ ≥ 0, and stops at 0 for {where}. "
                f"A negative λ would lower the risk there by about {100 * gains.max():.2g}%. "
                "The rule optimal_signed allows one."
            ]
    return []


def _require_room_for_one_table(study: Study) -> None:
    """Refuse a call of `simulate` or `predict` whose table cannot fit."""
    simulates = any(case.simulates for case in study.cases)
    sizes = RETURNED_TABLES if simulates else THEORY_TABLE
    sizes.require_room(study)


def checked_cores(jobs: object) -> int | None:
    """Return a user's `jobs` as a number of cores, or as None for all. −1 is joblib's "all"."""
    if jobs is None or jobs == -1:
        return None
    if isinstance(jobs, bool) or not isinstance(jobs, SupportsIndex) or index(jobs) < 1:
        raise InputError(f"jobs must be a whole number of at least 1, got {jobs!r}")
    return index(jobs)
