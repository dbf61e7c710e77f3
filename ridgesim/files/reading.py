"""What a config asks of a table."""

import re
from dataclasses import dataclass, replace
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
    target_columns: Names = ()
    drops_missing: bool = False
    header: bool | None = None
    sheet: str | None = None
    zero_is_harmless: bool = False
    """Whether a first 0, which may be pandas' heading, changes nothing if it is taken as data."""
    copies: float = 3
    """How many times its numbers' size the kind takes, to refuse unread what cannot fit."""

    def from_the_start(self, width: int) -> "Reading":
        """With positions that count from the end turned round, before more columns are added."""

        def turned(names: Names) -> Names:
            return tuple(
                str(int(name) + width) if re.fullmatch(r"-\d+", name) else name for name in names
            )

        return replace(
            self, columns=turned(self.columns), drop=turned(self.drop), one_hot=turned(self.one_hot)
        )

    @property
    def names(self) -> set[str]:
        return {name.casefold() for name in self.columns + self.drop + self.one_hot + self.target}
