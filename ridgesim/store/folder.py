"""Every file name in a results folder, and the one way in which a file is written."""

import os
import random
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.kind import digest

MARK = "written by ridgesim"
"""Each table, figure and record says this somewhere. A file that does not is left alone."""

# The names of the figures and of the further tables, without their suffixes.
FIGURE = "figure"
RATIO = "ratio"
RATES = "rates"
LOCAL_RATES = "local_rates"
PATH = "path"
PICTURES = ("png", "pdf")

TEMPORARY_PATTERN = "." + 32 * "[0-9a-f]" + "*.tmp"
"""It matches the names from `temporary_beside`, and hardly any file of a user's."""
SEARCH_BLOCK_BYTES = 2**20
"""A file is searched for MARK so many bytes at a time."""
ABANDONED_SECONDS = 3600
"""No writer, on any machine, leaves its temporary file untouched for so long."""
LONGEST_TURN_SECONDS = 120
"""No process has the folder to itself for so long, so an older request is a killed process's."""
RETRY_SECONDS = 0.1
"""Processes that want the folder at the same moment each wait a random time, up to this."""


class Folder:
    """The paths in one results folder. Making one touches no file."""

    RECORD = "run.json"
    INPUTS = "_ridgesim/inputs"
    """Where copies of the user's arrays are, as the record names them."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        """Name every path below `root`."""
        if not isinstance(root, str | os.PathLike):
            raise InputError(f"a results folder is given by its path, got {show(root)}")
        self.root = Path(root).expanduser()
        self.record = self.root / self.RECORD
        self.trials = self.table("trials")
        self.summary = self.table("summary")
        self.earlier = self.root / "earlier"

        self.work = self.root / "_ridgesim"
        self.parts = self.work / "parts"
        self.receipts = self.work / "receipts"
        self.memos = self.work / "memos"
        self.logs = self.work / "logs"
        self.jobs = self.work / "jobs"  # A note of each job that Slurm accepted.

    @classmethod
    def for_config(cls, config: Path) -> "Folder":
        """Return the folder where a config's results go by default."""
        return cls(Path("results") / config.stem)

    @classmethod
    def holding(cls, path: Path) -> "Folder | None":
        """Return the folder whose record or snapshot `path` is, or None if it is neither."""
        if path.name == cls.RECORD and is_marked(path):
            return cls(path.parent)
        if cls.is_snapshot(path):
            return cls(path.absolute().parent.parent)
        return None

    @classmethod
    def is_snapshot(cls, path: Path) -> bool:
        """Say whether `path` is a `snapshot`."""
        return path.name.endswith(f".{cls.RECORD}") and is_marked(path)

    def table(self, name: str) -> Path:
        """Return the path of the table called `name`."""
        return self.root / f"{name}.parquet"

    def pictures(self, name: str) -> list[Path]:
        """List the files of the figure called `name`, one in each format."""
        return [self.root / f"{name}.{suffix}" for suffix in PICTURES]

    def snapshot(self, name: str) -> Path:
        """Return the path of a submitted config's own record, which later edits do not reach."""
        return self.work / f"{name}.{self.RECORD}"

    @property
    def outputs(self) -> list[Path]:
        """List the files that a sweep writes for its user."""
        return [self.trials, self.summary, *self.pictures(FIGURE), *self.pictures(RATIO)]

    @property
    def rates(self) -> list[Path]:
        """List the files that the `rates` command writes."""
        return [self.table(RATES), self.table(LOCAL_RATES), *self.pictures(RATES)]

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep other processes from changing the tables and figures inside a `with` block.

        Each process that wants a turn makes a file, and goes ahead only if it then sees no other.
        That needs no file locks, which many clusters' file systems lack.
        """
        mine = temporary_beside(self.work / "turn").with_suffix(".turn")
        try:
            mine.touch()
            while self._is_wanted_by_another(mine):
                mine.unlink(missing_ok=True)
                time.sleep(random.SystemRandom().uniform(0, RETRY_SECONDS))
                mine.touch()
            yield
        finally:
            mine.unlink(missing_ok=True)

    def _is_wanted_by_another(self, mine: Path) -> bool:
        _delete_abandoned(self.work.glob(".*.turn"), LONGEST_TURN_SECONDS)
        return any(path != mine for path in self.work.glob(".*.turn"))

    def clear_temporaries(self) -> None:
        """Delete the unfinished files of writers that were killed."""
        inputs = self.root / self.INPUTS
        for place in (self.root, self.work, self.parts, self.memos, inputs, self.jobs):
            _delete_abandoned(place.glob(TEMPORARY_PATTERN), ABANDONED_SECONDS)


def temporary_beside(path: Path) -> Path:
    """Return a unique name that tells its writer. A rename cannot cross to another file system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.{_host()}.{os.getpid()}.tmp")


def flush_to_disk(path: Path) -> None:
    """Make sure that a crash after the file is renamed cannot leave it half written."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a unique name to write to. It becomes `path`, whole, when the block ends well."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    """Make `path` hold `content`, and leave it untouched if it already does."""
    with suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    with writing(path) as temporary:
        temporary.write_bytes(content)


def _host() -> str:
    """Return a name for this machine that is safe in a file's name."""
    return digest(socket.gethostname())[:8]


def _delete_abandoned(temporaries: Iterable[Path], longest_seconds: float) -> None:
    """Delete the files whose writers have died on this machine, or that are too old."""
    for path in temporaries:
        process_id = path.stem.partition(f".{_host()}.")[2]
        is_dead = process_id.isdecimal() and not psutil.pid_exists(int(process_id))
        with suppress(FileNotFoundError):  # Its writer has just finished.
            if is_dead or time.time() - path.stat().st_mtime > longest_seconds:
                path.unlink()


def is_marked(path: Path) -> bool:
    """Say whether the file holds MARK. A table has it near its end, so the search starts there."""
    mark = MARK.encode()
    with suppress(OSError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for end in range(size, 0, -SEARCH_BLOCK_BYTES):
            file.seek(max(end - SEARCH_BLOCK_BYTES, 0))
            # Blocks overlap, as the mark may lie across two of them.
            if mark in file.read(SEARCH_BLOCK_BYTES + len(mark)):
                return True
    return False
