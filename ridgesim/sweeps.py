"""A sweep from end to end: what `run`, `merge`, `submit` and the Python calls share."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ridgesim.config import document
from ridgesim.config.case import Study
from ridgesim.config.study import OPTIONAL, read_study
from ridgesim.errors import InputError, RunError
from ridgesim.model.empirical import Eigenvalues, Listed
from ridgesim.model.terms import Values
from ridgesim.plots import layout
from ridgesim.progress import Progress, notice
from ridgesim.runner import resources, tasks
from ridgesim.runner.execute import Results, execute
from ridgesim.runner.grid import Grid
from ridgesim.runner.resources import Allocation
from ridgesim.runner.table_memory import (
    NO_TABLES,
    RETURNED_TABLES,
    THEORY_BYTES,
    THEORY_TABLE,
    WRITTEN_TABLES,
)
from ridgesim.runner.tasks import Unit, Work
from ridgesim.store import parts, record, tables
from ridgesim.store.folder import Folder
from ridgesim.store.outputs import publishing
from ridgesim.store.record import Record
from ridgesim.tables import build
from ridgesim.theory import rules
from ridgesim.values import counted, show

Config = str | os.PathLike[str] | Mapping[str, Any]
Precheck = Callable[[Study], None]
"""A check of the study that comes before planning, which for a large grid takes minutes."""


class Sweep:
    """A checked study, its grid, and the folder for its results if it has one."""

    def __init__(
        self, read: Callable[[], Study], folder: Folder | None, precheck: Precheck
    ) -> None:
        with Progress("Planning") as progress:
            self.study, self._folder = read(), folder
            precheck(self.study)
            self.grid = Grid(self.study, progress)
        for spectrum in self.study.inputs:
            if isinstance(spectrum, Eigenvalues) and (dropped := int(spectrum.round_off.sum())):
                notice(
                    f"{spectrum.label}: taking {counted(dropped, 'value')} as zero, for round-off. "
                    "To keep every value, give multiplicities."
                )
        self._mention_negative_penalties()
        self.jobs = self.grid.jobs
        self.work = {key: Work(job.trials, job.seconds) for key, job in self.jobs.items()}
        if self.study.plot:
            names = {name for block in self.grid.blocks for name in block.columns}
            layout.read(self.study.plot, names)

    def _mention_negative_penalties(self) -> None:
        for problem, n, tau in self.grid.optima_at_zero:
            with suppress(InputError):  # The edge may be too small for float64.
                if (gains := rules.gains_below_zero(problem, n, tau)).any():
                    where = f"{problem.spectrum.label}, n = {show(n[gains.argmax()])}, τ = {tau:g}"
                    notice(
                        f"optimal stops at its boundary, λ = 0, for {where}. A negative λ would "
                        f"lower the risk by about {100 * gains.max():.2g}%: "
                        "try lambda: optimal_signed."
                    )
                    return

    @classmethod
    def open(
        cls,
        config: Config,
        out: str | os.PathLike[str] | None,
        precheck: Precheck = NO_TABLES.require_room,
    ) -> "Sweep":
        folder = None if out is None else Folder(out)
        if not isinstance(config, str | os.PathLike):
            return cls(lambda: read_study(document.Node(config)), folder, precheck)
        path = Path(config).expanduser()
        if home := Folder.holding(path):
            return cls(lambda: record.study_of(record.read(path), home), folder or home, precheck)
        return cls(
            lambda: read_study(document.read(path)), folder or Folder.for_config(path), precheck
        )

    @classmethod
    def of_keywords(cls, **keys: object) -> "Sweep":
        """A Python call's. A keyword that may be left out is None if it was."""
        omitted = [key for key in (*OPTIONAL, "trials") if keys.get(key) is None]
        config = {key: value for key, value in keys.items() if key not in omitted}
        return cls.open(config, None, _require_room_for_one_table)

    @classmethod
    def started_in(cls, folder: Folder) -> "Sweep":
        return cls(
            lambda: record.study_of(record.current(folder), folder),
            folder,
            WRITTEN_TABLES.require_room,
        )

    @property
    def saves(self) -> bool:
        return self._folder is not None

    @property
    def folder(self) -> Folder:
        assert self._folder
        return self._folder

    def what_was_read(self) -> list[str]:
        spectra = dict.fromkeys(spectrum for case in self.study.cases for spectrum in case.spectra)
        listed = (
            kind for kind in spectra if isinstance(kind, Listed) and kind.name and not kind.formulas
        )
        return [f"{kind.label}: {kind.contents}." for kind in listed]

    def describe(self, shards: int | None) -> Record:
        return record.describe(self.study, self.work, shards)

    def begin(self, shards: int | None = None) -> Record:
        """Make this the folder's current sweep."""
        record.begin(self.study, described := self.describe(shards), self.folder)
        return described

    def missing(self, shards: int | None = None) -> list[list[Unit]]:
        """The unfinished units of each shard. Without shards there is one list."""
        return tasks.missing_by_shard(self.work, shards, parts.saved(self.folder, self.work))

    def table_memory(self, whole: bool) -> float:
        """The bytes that building the tables takes, with the trials table held `whole` or not."""
        sizes = RETURNED_TABLES if whole else WRITTEN_TABLES
        return sizes.bytes_for(self.study.points, self.grid.rows)

    def peak_memory(self, after_planning: float) -> float:
        """The most bytes in use at once by a process that plans this sweep, and then takes more."""
        inputs = [kind.memory for kind in self.study.inputs]
        held = sum(held for held, _ in inputs) + THEORY_BYTES * self.study.points
        reading = max((most - held for held, most in inputs), default=0)
        return resources.IMPORTS + held + max(reading, after_planning)

    def place(self, units: list[Unit], cores: int | None, tables: float) -> Allocation:
        """Fit `units` to this machine's cores and memory, leaving `tables` bytes."""
        return resources.allocate(self.jobs, units, cores, tables)

    def compute(
        self, units: list[Unit], where: Allocation | Any, saved: Callable[[], None] = lambda: None
    ) -> None:
        """Run `units`, and save each task's values as they arrive."""

        def keep(finished: dict[Unit, Values]) -> None:
            parts.save(self.folder, finished)
            saved()

        execute(self.jobs, units, where, keep)

    def saved_results(self) -> Results:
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
            from ridgesim.plots.figures import draw_sweep  # Only now is matplotlib worth importing.

            summary = build.summary(self.grid, results)
            folder = self.folder
            described = self.describe(shards)
            record.prepare(self.study, folder)

            # Another config may have begun in this folder since this one did.
            take_folder = partial(record.make_current, described, folder)
            with publishing(folder, described["rows_id"], take_folder) as outputs:
                tables.write(outputs, folder.trials, build.trials(self.grid, results), described)
                tables.write(outputs, folder.summary, [summary], described)
                draw_sweep(outputs, summary.to_pandas(), self.study.plot, self.study)
        return summary

    def in_memory(self, cores: int | None, client: Any = None) -> Results:
        """Run everything, and save nothing."""
        units = tasks.everything(self.work)
        here = self.place([] if client else units, cores, self.table_memory(whole=True)).checked()
        results = Results(self.jobs)
        execute(self.jobs, units, client or here, results.add)
        return results


def _require_room_for_one_table(study: Study) -> None:
    """Refuse a call of `simulate` or `predict` whose table cannot fit."""
    simulates = any(case.simulates for case in study.cases)
    sizes = RETURNED_TABLES if simulates else THEORY_TABLE
    sizes.require_room(study)


def checked_cores(jobs: object) -> int | None:
    """A number of cores. None, and joblib's −1, mean all."""
    if jobs is None or jobs == -1:
        return None
    if isinstance(jobs, bool) or not hasattr(jobs, "__index__") or jobs.__index__() < 1:
        raise InputError(f"jobs must be a whole number of at least 1, got {jobs!r}")
    return jobs.__index__()
