"""How far a folder's sweep has got. It takes the files alone, so a user's kinds are not needed."""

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
class Standing:
    """`missing` has the unfinished units of each shard, or one list if there are no `shards`.

    `built` says that both tables are there, and `mergeable` that the saved work could build them.
    """

    draws: int
    missing: list[list[Unit]]
    shards: int | None
    built: bool
    mergeable: bool

    @classmethod
    def of(cls, folder: Folder) -> "Standing":
        current = record.current(folder)
        built, shards = _has_tables(folder, current["rows_id"]), current["shards"]
        if current["numerics_version"] != NUMERICS:
            if not built:
                raise InputError(
                    f"another release of ridgesim left {folder.root} without its tables, and its "
                    "saved work cannot be mixed with new work: run its config again"
                )
            return cls(_draws_in_summary(folder), [], shards, built, mergeable=False)
        work = {key: Work(**job) for key, job in current["work"].items()}
        missing = tasks.missing_by_shard(work, shards, parts.saved(folder, work))
        draws = tasks.count(tasks.everything(work))
        return cls(draws, [] if built else missing, shards, built, mergeable=not any(missing))


def _has_tables(folder: Folder, rows_id: str) -> bool:
    try:
        return all(
            record.of_table(t)["rows_id"] == rows_id for t in (folder.trials, folder.summary)
        )
    except (OSError, pa.ArrowException, InputError):
        return False


def _draws_in_summary(folder: Folder) -> int:
    with folder.summary.open("rb") as file:
        table = pq.read_table(file, columns=["case", "spectrum", "signal", "design", "d", "trials"])
    return int(table.to_pandas().drop_duplicates()["trials"].sum())
