"""What a config asks of a table."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ridgesim.system import machine

Names = tuple[str, ...]
Shape = Literal["table", "square", "vector"]


@dataclass(frozen=True)
class Reading:
    """The `shape` that the kind needs, and the config's keys. Names are headings or positions."""

    shape: Shape
    columns: Names = ()
    drop: Names = ()
    one_hot: Names = ()
    target: Names = ()
    drops_missing: bool = False
    header: bool | None = None
    sheet: str | None = None
    skip_rows: int = 0
    transpose: bool = False
    is_target: bool = False
    """Whether it is a target's own file, whose other columns may label its rows."""
    zero_is_harmless: bool = False
    """Whether a first 0, which may be pandas' heading, changes nothing if it is taken as data."""
    copies: float = 3
    """How many times its numbers' size the kind takes in memory."""

    @cached_property
    def names(self) -> set[str]:
        """Every column that the config names, in lower case."""
        return {name.casefold() for name in self.columns + self.drop + self.one_hot + self.target}

    def counted_from_the_start(self, width: int) -> "Reading":
        """Rewrite positions such as −1, so that they still hold once more columns are added."""

        def rewritten(names: Names) -> Names:
            return tuple(
                str(int(name) + width) if re.fullmatch(r"-\d+", name) else name for name in names
            )

        return replace(
            self,
            columns=rewritten(self.columns),
            drop=rewritten(self.drop),
            one_hot=rewritten(self.one_hot),
        )


def require_room(values: int, copies: float) -> None:
    """Refuse numbers that would not fit in memory so many times over."""
    machine.require_memory(8 * copies * values, f"working with its {values:,} values")
