"""A sweep from end to end: what `run`, `status`, `merge` and `submit` share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ridgesim.config import document
from ridgesim.config.study import Study, read_study
from ridgesim.errors import InputError, RunError
from ridgesim.floats import Array
from ridgesim.plots import layout
from ridgesim.runner import tasks
from ridgesim.runner.execute import empty_results, execute
from ridgesim.runner.grid import Grid
from ridgesim.runner.resources import Allocation, allocate, memory
from ridgesim.runner.tasks import Unit
from ridgesim.store import parts, record, tables
from ridgesim.store.folder import Folder
from ridgesim.tables import build

Config = str | os.PathLike[str] | Mapping[str, Any]
ROW_BYTES, FRAME_ROW_BYTES = 90, 500
"""Memory for each row while the tables are built, and while the trials table is held whole."""


class Sweep:
    """A checked study, its grid, and the folder for its results if it has one."""

    def __init__(self, study: Study, folder: Folder | None) -> None:
        self.study, self._folder, self.grid = study, folder, Grid.of(study)
        self.jobs = self.grid.jobs
        if study.plot:
            layout.read(study.plot, {name for block in self.grid.blocks for name in block.columns})

    @classmethod
    def open(cls, config: Config, out: str | os.PathLike[str] | None) -> "Sweep":
        folder = None if out is None else Folder(out)
        if not isinstance(config, str | os.PathLike):
            return cls(read_study(document.Node(config)), folder)
        path = Path(config).expanduser()
        if home := Folder.holding(path):
            return cls(record.study_of(record.read(path), home), folder or home)
        return cls(read_study(document.read(path)), folder or Folder.for_config(path))

    @classmethod
    def started_in(cls, folder: Folder) -> tuple["Sweep", int | None]:
        """The folder's current sweep, and into how many shards it was split."""
        found = record.read(folder.record)
        return cls(record.study_of(found, folder), folder), found["shards"]

    @property
    def saves(self) -> bool:
        return self._folder is not None

    @property
    def folder(self) -> Folder:
        assert self._folder
        return self._folder

    def missing(self, shards: int | None = None) -> list[list[Unit]]:
        """The unfinished units of each shard. Without shards there is one list."""
        shares = tasks.shards(self.jobs, shards) if shards else [tasks.everything(self.jobs)]
        done = parts.scan(self.folder, self.jobs)
        return [tasks.missing(share, done) for share in shares]

    def place(self, units: list[Unit], cores: int | None, row_bytes: float) -> Allocation:
        """Fit `units` to this machine's cores and memory."""
        return allocate(self.jobs, units, cores, self.grid.rows * row_bytes)

    def compute(self, units: list[Unit], where: Allocation | Any) -> None:
        """Run `units`, and save each task's values as they arrive."""
        execute(self.jobs, units, where, lambda values: parts.save(self.folder, values), shown=True)

    def finish(self, shards: int | None = None) -> pa.Table:
        """Write the tables and figures from the saved work, and return the summary."""
        from ridgesim.plots.figures import draw_sweep  # Only now is matplotlib worth importing.

        folder, results = self.folder, empty_results(self.jobs)
        if not all(done.all() for done in parts.scan(folder, self.jobs, results).values()):
            raise RunError(f"saved work in {folder.root} was lost during the run: run it again")
        summary = build.summary(self.grid, results)
        described = record.begin(self.study, shards, folder)  # Another config may have run since.
        tables.write(folder, folder.trials, build.trials(self.grid, results), described)
        tables.write(folder, folder.summary, [summary], described)
        draw_sweep(folder, summary.to_pandas(), self.study.plot)
        return summary

    def in_memory(self, cores: int | None, client: Any = None) -> dict[str, Array]:
        """Run everything, and save nothing."""
        units = tasks.everything(self.jobs)
        where = client or self.place(units, cores, FRAME_ROW_BYTES).within(memory())
        results = empty_results(self.jobs)

        def keep(values: dict[Unit, Array]) -> None:
            for (key, trials), array in values.items():
                results[key][trials.start : trials.stop] = array

        execute(self.jobs, units, where, keep, shown=False)
        return results


def checked_cores(jobs: object) -> int | None:
    """A number of cores. None, and joblib's −1, mean all."""
    if jobs is None or jobs == -1:
        return None
    if isinstance(jobs, bool) or not hasattr(jobs, "__index__") or jobs.__index__() < 1:
        raise InputError(f"jobs must be a whole number of at least 1, got {jobs!r}")
    return jobs.__index__()
