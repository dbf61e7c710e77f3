"""What a config asks of a table."""

from dataclasses import dataclass
from typing import Literal

Names = tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """The `shape` that the kind needs, and the config's keys. Names are headings or positions."""

    shape: Literal["table", "square", "vector"]
    columns: Names = ()
    drop: Names = ()
    one_hot: Names = ()
    target: Names = ()
    drops_missing: bool = False
    header: bool | None = None
    sheet: str | None = None
    zero_is_harmless: bool = False
    """Whether a first 0, which may be pandas' heading, changes nothing if it is taken as data."""
    copies: float = 3
    """How many times its numbers' size the kind takes, to refuse unread what cannot fit."""

    @property
    def names(self) -> set[str]:
        return {name.casefold() for name in self.columns + self.drop + self.one_hot + self.target}
