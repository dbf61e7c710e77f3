"""Every file name in a results folder, and the one way in which a file is written."""

import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ridgesim.model.kind import digest

MARK = "written by ridgesim"
"""Each table, figure and record says this somewhere. A file that does not is left alone."""
FIGURE, RATIO, RATES, PATH = "figure", "ratio", "rates", "path"
LOCAL_RATES = "local_rates"
PICTURES = ("png", "pdf")
ABANDONED_SECONDS = 3600
"""No writer, on any machine, leaves its temporary file untouched for so long."""


class Folder:
    RECORD = "run.json"
    INPUTS = "_ridgesim/inputs"

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser()
        self.record, self.earlier = self.root / self.RECORD, self.root / "earlier"
        self.trials, self.summary = self.table("trials"), self.table("summary")
        self.work = self.root / "_ridgesim"
        self.parts, self.logs = self.work / "parts", self.work / "logs"
        self.receipts, self.jobs = self.work / "receipts", self.work / "jobs"

    @classmethod
    def for_config(cls, config: Path) -> "Folder":
        return cls(Path("results") / config.stem)

    @classmethod
    def holding(cls, path: Path) -> "Folder | None":
        """The folder whose record or snapshot `path` is, if it is one."""
        if path.name == cls.RECORD and is_marked(path):
            return cls(path.parent)
        return cls(path.absolute().parent.parent) if cls.is_snapshot(path) else None

    @classmethod
    def is_snapshot(cls, path: Path) -> bool:
        return path.name.endswith(f".{cls.RECORD}") and is_marked(path)

    def table(self, name: str) -> Path:
        return self.root / f"{name}.parquet"

    def pictures(self, name: str) -> list[Path]:
        return [self.root / f"{name}.{suffix}" for suffix in PICTURES]

    def snapshot(self, name: str) -> Path:
        """Where a submitted config is fixed."""
        return self.work / f"{name}.{self.RECORD}"

    @property
    def outputs(self) -> list[Path]:
        """What a sweep writes for its user."""
        return [self.trials, self.summary, *self.pictures(FIGURE), *self.pictures(RATIO)]

    @property
    def rates(self) -> list[Path]:
        return [self.table(RATES), self.table(LOCAL_RATES), *self.pictures(RATES)]

    def clear_temporaries(self) -> None:
        """Delete the unfinished files of writers that were killed."""
        for place in (self.root, self.work, self.parts, self.root / self.INPUTS, self.jobs):
            for path in place.glob(f".{'[0-9a-f]' * 32}*.tmp"):
                with suppress(FileNotFoundError):  # Its writer has just finished.
                    if _is_abandoned(path):
                        path.unlink()


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a unique name to write to. It becomes `path`, whole, when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside `path`, as a rename cannot cross to another file system.
    temporary = path.with_name(f".{uuid.uuid4().hex}.{_host()}.{os.getpid()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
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
    return digest(socket.gethostname())[:8]


def _is_abandoned(temporary: Path) -> bool:
    process = temporary.stem.partition(f".{_host()}.")[2]
    dead = process.isdecimal() and not psutil.pid_exists(int(process))
    return dead or time.time() - temporary.stat().st_mtime > ABANDONED_SECONDS


def is_marked(path: Path) -> bool:
    """Whether the file holds MARK. A table has it near its end, so the search runs backwards."""
    mark, block = MARK.encode(), 2**20
    with suppress(OSError), path.open("rb") as file:
        for end in range(file.seek(0, os.SEEK_END), 0, -block):
            file.seek(max(end - block, 0))
            if mark in file.read(block + len(mark)):
                return True
    return False
