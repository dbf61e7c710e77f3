"""How far a folder's sweep has got. It reads the files alone, so a user's kinds are not needed."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.engines.base import NUMERICS
from ridgesim.errors import InputError
from ridgesim.runner import tasks
from ridgesim.runner.tasks import Unit, Work
from ridgesim.store import parts, record
from ridgesim.store.folder import Folder


@dataclass(frozen=True)
class Status:
    """What is done and what is missing of the config that a folder now holds."""

    draws: int
    """How many the whole sweep has."""
    missing: list[list[Unit]]
    """The unfinished units of each shard, or one list of them if there are no `shards`."""
    shards: int | None
    built: bool
    """Whether both tables are there."""
    mergeable: bool
    """Whether the saved work is enough to build them."""

    @property
    def missing_shards(self) -> list[int]:
        """The numbers of the shards that have unfinished units."""
        return [shard for shard, units in enumerate(self.missing) if units]

    @classmethod
    def of(cls, folder: Folder) -> "Status":
        """Compare the work that the folder's record lists with the work that is saved."""
        current = record.current(folder)
        shards = current["shards"]
        built = _has_tables(folder, current["rows_id"])

        if current["numerics_version"] != NUMERICS:
            if not built:
                raise InputError(
                    f"another release of ridgesim left {folder.root} without its tables, and its "
                    "saved work cannot be mixed with new work: run its config again"
                )
            return cls(_draws_in_summary(folder), [], shards, built, mergeable=False)

        work = {key: Work(**sizes) for key, sizes in current["work"].items()}
        draws = tasks.count(tasks.everything(work))
        unsaved = tasks.missing_by_shard(work, shards, parts.saved(folder, work))
        missing = [] if built else unsaved
        return cls(draws, missing, shards, built, mergeable=not any(unsaved))


def _has_tables(folder: Folder, rows_id: str) -> bool:
    """Say whether both tables are whole, and of the config that `rows_id` names."""
    tables = (folder.trials, folder.summary)
    try:
        return all(record.of_table(table)["rows_id"] == rows_id for table in tables)
    except (OSError, pa.ArrowException, InputError):
        return False


def _draws_in_summary(folder: Folder) -> int:
    """Count an older release's draws. Points that differ only in n, λ or τ shared theirs."""
    with folder.summary.open("rb") as file:
        table = pq.read_table(file, columns=["case", "spectrum", "signal", "design", "d", "trials"])
    return int(table.to_pandas().drop_duplicates()["trials"].sum())
