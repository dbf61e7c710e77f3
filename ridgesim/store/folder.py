"""Every file name in a results folder, and the one way in which a file is written."""

import mmap
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ridgesim.errors import InputError

MARK = "written by ridgesim"
"""Each table, figure and record says this somewhere. A file that does not is left alone."""
FIGURE, RATIO, RATES, PATH = "figure", "ratio", "rates", "path"
PICTURES = ("png", "pdf")


class Folder:
    RECORD = "run.json"
    INPUTS = "_ridgesim/inputs"

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser()
        self.record = self.root / self.RECORD
        self.trials, self.summary = self.table("trials"), self.table("summary")
        self.work = self.root / "_ridgesim"
        self.parts, self.logs = self.work / "parts", self.work / "logs"

    @classmethod
    def for_config(cls, config: Path) -> "Folder":
        return cls(Path("results") / config.stem)

    @classmethod
    def holding(cls, path: Path) -> "Folder | None":
        """The folder whose record or snapshot `path` is, if it is one."""
        if path.name == cls.RECORD and is_ours(path):
            return cls(path.parent)
        return cls(path.absolute().parent.parent) if cls.is_snapshot(path) else None

    @classmethod
    def is_snapshot(cls, path: Path) -> bool:
        return path.name.endswith(f".{cls.RECORD}") and is_ours(path)

    def table(self, name: str) -> Path:
        return self.root / f"{name}.parquet"

    def pictures(self, name: str) -> list[Path]:
        return [self.root / f"{name}.{suffix}" for suffix in PICTURES]

    def snapshot(self, name: str) -> Path:
        """Where a submitted config is fixed."""
        return self.work / f"{name}.{self.RECORD}"

    def _damaged(self, path: Path) -> bool:
        """Whether `path` is an empty or cut-off file, beside our saved work."""
        if not (self.parts.is_dir() and path.is_file()):
            return False
        with path.open("rb") as file:
            start = file.read(4)
            file.seek(max(path.stat().st_size - 4, 0))
            return not start or (path.suffix == ".parquet" and file.read() != b"PAR1")

    def claim(self, *paths: Path) -> None:
        """Refuse to go on if writing `paths` would replace a file that is not ours."""
        for above in (self.root, *self.root.parents):
            if above.exists() and not above.is_dir():
                raise InputError(f"{above} is a file, so results cannot go in {self.root}")
        for path in paths:
            # The second look is for a file of ours that another run was setting aside.
            if path.exists() and not is_ours(path) and not self._damaged(path) and path.exists():
                raise InputError(
                    f"{path} was not written by ridgesim: move it, or use another --out"
                )

    @property
    def outputs(self) -> list[Path]:
        return [self.trials, self.summary, *self.pictures(FIGURE), *self.pictures(RATIO)]

    def set_aside(self, name: str) -> None:
        """Move another config's tables and figures out of sight, without deleting them."""
        for path in filter(is_ours, [*self.outputs, self.table(RATES), *self.pictures(RATES)]):
            (self.work / "earlier" / name).mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # Another run has just moved it.
                path.replace(self.work / "earlier" / name / path.name)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a unique name to write to. It becomes `path`, whole, when the block ends well."""
        for parent in (self.work, path.parent):
            parent.mkdir(parents=True, exist_ok=True)
        temporary = self.work / f".{uuid.uuid4().hex}.tmp"
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def write(self, path: Path, content: bytes) -> None:
        """Make `path` hold `content`, and leave it untouched if it already does."""
        with suppress(FileNotFoundError):
            if path.read_bytes() == content:
                return
        with self.writing(path) as temporary:
            temporary.write_bytes(content)


def is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return view.rfind(MARK.encode()) >= 0
    except (OSError, ValueError):
        return False
