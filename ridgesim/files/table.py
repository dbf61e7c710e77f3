"""A table as it was read, before anything is decided about its columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim.common.values import real_part
from ridgesim.errors import InputError, unknown
from ridgesim.files.notation import MISSING, NOTHING, UNNAMED, as_numbers, first_few, quoted
from ridgesim.model.precision import Stored

MOST_CHOICES = 50
"""A message that offers the columns to choose from names at most this many."""
NUL = "\0"
"""Programs that write fields of a fixed width pad them with this, as others do with spaces."""

Mask = NDArray[np.bool_]


class Origin(Enum):
    """Where a table's rows came from. The value is how a message points at one of them."""

    LINES = "line {}"
    TRANSPOSED_LINES = "row {} after transposing"
    ARRAY = "row {}"


@dataclass(frozen=True)
class Table:
    """Rows and columns of cells. Every method returns a new table."""

    numbers: Stored
    """(rows, columns), with NaN where a cell is missing or is not a number."""
    text: dict[int, NDArray[np.object_]]
    """The cells of each column that is not all numbers, with None where one is missing."""
    headings: list[str] | None = None
    labels: pd.Index | None = None
    """The rows' names."""
    lines: NDArray[np.int64] | None = None
    """Where each row stood in its source, from 1. None stands for 1, 2, 3 and so on."""
    origin: Origin = Origin.ARRAY

    @classmethod
    def of_array(cls, array: Any, heading: str | None = None) -> "Table":
        """Make a table of a matrix, or one column of a vector. Every column gets the `heading`."""
        array = real_part(np.asarray(array))
        subject = heading or "it"
        if array.ndim > 2 or not array.size:
            raise InputError(f"{subject} must be a table, but has shape {array.shape}")
        if array.dtype.names:
            raise InputError(f"{subject} is a structure: save its fields as arrays of their own")

        if array.ndim < 2:
            array = array.reshape(-1, 1)
        if array.dtype.kind in "iub":
            array = array.astype(float)
        table = cls(array, {}) if array.dtype.kind == "f" else cls.of_cells(pd.DataFrame(array))
        return replace(table, headings=[heading] * table.width) if heading else table

    @classmethod
    def of_cells(cls, cells: pd.DataFrame, decimal: str = ".") -> "Table":
        """Parse cells of any type. They stay in float32 if every column is."""
        cells = cells.set_axis(range(cells.shape[1]), axis="columns")
        text = {}
        for column, dtype in enumerate(cells.dtypes):
            if dtype.kind == "c":
                cells[column] = real_part(cells[column].to_numpy())
            elif dtype.kind not in "fiub":
                numbers, words = _numbers_and_words(cells[column], decimal)
                cells[column] = numbers
                if (numbers.isna() & words.notna()).any():
                    text[column] = words.to_numpy(object, na_value=None)
        is_single = all(dtype == np.float32 for dtype in cells.dtypes)
        return cls(cells.to_numpy(np.float32 if is_single else float), text)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Table":
        """Make a table whose labels are the frame's index, and whose headings are its columns."""
        table = replace(cls.of_cells(frame), labels=frame.index.to_flat_index())
        if list(frame.columns) == list(range(table.width)):
            return table
        return table.with_headings([UNNAMED.sub("", str(name).strip()) for name in frame.columns])

    @classmethod
    def side_by_side(cls, tables: Sequence["Table"]) -> "Table":
        """Join tables of one length. The rows keep the labels and lines of the first."""
        text: dict[int, NDArray[np.object_]] = {}
        headings: list[str] = []
        for table in tables:
            text |= {len(headings) + column: cells for column, cells in table.text.items()}
            headings += table.headings or [""] * table.width
        numbers = np.hstack([table.numbers for table in tables])
        return replace(tables[0], numbers=numbers, text=text, headings=headings)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.numbers.shape[1]

    # Parts of the table.

    def columns(self, chosen: Sequence[int]) -> "Table":
        """Keep the `chosen` columns, in that order."""
        text = {new: self.text[old] for new, old in enumerate(chosen) if old in self.text}
        headings = self.headings and [self.headings[column] for column in chosen]
        if chosen and list(chosen) == list(range(chosen[0], chosen[-1] + 1)):
            numbers = self.numbers[:, chosen[0] : chosen[-1] + 1]  # A slice needs no copy.
        else:
            numbers = self.numbers[:, list(chosen)]
        return replace(self, numbers=numbers, text=text, headings=headings)

    def rows(self, chosen: slice | NDArray[Any]) -> "Table":
        """Keep the `chosen` rows. A column that loses all its words is no longer text."""
        numbers = self.numbers[chosen]
        text = {
            column: cells[chosen]
            for column, cells in self.text.items()
            if (np.isnan(numbers[:, column]) & pd.notna(cells[chosen])).any()
        }
        labels = None if self.labels is None else self.labels[chosen]
        lines = np.arange(1, len(self) + 1) if self.lines is None else self.lines
        return replace(self, numbers=numbers, text=text, labels=labels, lines=lines[chosen])

    def with_headings(self, headings: list[str]) -> "Table":
        """Set the headings. Leading columns without one, or an `index`, become the rows' labels."""
        table = replace(self, headings=headings).without_spacers()
        assert table.headings is not None
        if table.width > 1 and table.headings[0] == "index" and table.is_identifier(0):
            return table.labelled_by(0)
        first_headed = next((j for j, heading in enumerate(table.headings) if heading), 0)
        return table.labelled_by(first_headed - 1) if first_headed else table

    def without_spacers(self, written: Iterable[int] = ()) -> "Table":
        """Leave out the columns that have no heading and no value, and are not `written` in."""
        may_be_empty = np.isnan(self.numbers[0])
        may_be_empty[[*self.text, *written]] = False
        if self.headings:
            may_be_empty &= np.array(self.headings) == ""
        spacers = {j for j in np.flatnonzero(may_be_empty) if np.isnan(self.numbers[:, j]).all()}
        if not spacers:
            return self
        return self.columns([column for column in range(self.width) if column not in spacers])

    def labelled_by(self, column: int) -> "Table":
        """Make labels of one column, and keep only the columns after it."""
        return replace(self.columns(range(column + 1, self.width)), labels=self.cells(column))

    # What the cells hold.

    def cells(self, column: int) -> pd.Index:
        """Return a column's values as labels or categories: words, integers, or else floats."""
        if column in self.text:
            return pd.Index(self.text[column])
        values = self.numbers[:, column]
        fits_integers = np.isfinite(values).all() and float(abs(values).max()) < 2**63
        if fits_integers and (values % 1 == 0).all():
            return pd.Index(values.astype(np.int64))
        return pd.Index(values.astype(float))

    def is_identifier(self, column: int) -> bool:
        """Say whether a column has a different word or whole number in every row."""
        cells = self.cells(column)
        return cells.dtype.kind != "f" and cells.is_unique and not cells.hasnans

    def first_word(self, column: int) -> tuple[int, str]:
        """Return the row and the text of the first cell in a text column that is not a number."""
        cells = self.text[column]
        row = int((np.isnan(self.numbers[:, column]) & pd.notna(cells)).argmax())
        return row, str(cells[row])

    def missing(self) -> Mask:
        """Mark the cells that hold neither a number nor a word: (rows, columns)."""
        found = np.isnan(self.numbers)
        for column, cells in self.text.items():
            found[:, column] = pd.isna(cells)
        return found

    # Columns by name, and names for messages.

    @cached_property
    def _columns_by_heading(self) -> dict[str, list[int]]:
        """The columns under each heading, which is in lower case."""
        found = defaultdict(list)
        for column, heading in enumerate(self.headings or ()):
            found[heading.casefold()].append(column)
        return found

    def matching(self, name: str) -> list[int]:
        """Find the columns with this heading, or with it in another case, or at this position."""
        any_case = self._columns_by_heading.get(name.casefold())
        if self.headings and any_case:
            return [column for column in any_case if self.headings[column] == name] or any_case
        if re.fullmatch(r"-?[0-9]+", name) and -self.width <= int(name) < self.width:
            return [int(name) % self.width]
        return []

    def find(self, names: Iterable[str], key: str, what: str = "column") -> list[int]:
        """Find the columns that a config's `key` names, and refuse a name that matches none."""
        found: list[int] = []
        for name in names:
            columns = self.matching(name)
            if not columns:
                raise InputError(self._unknown(name, what), key)
            found += columns
        return list(dict.fromkeys(found))

    def _unknown(self, name: str, what: str) -> str:
        headings = list(dict.fromkeys(self.headings or ()))[:MOST_CHOICES]
        message = unknown(what, name, [*headings, f"positions from 0 to {self.width - 1}"])
        if self.labels is not None and name in self.labels and not is_count(self.labels):
            message += ". A row has that name: if the rows are the features, use `transpose`"
        return message

    def names(self, columns: Iterable[int]) -> list[str]:
        """Name columns as a config would: by a heading that no other has, or else by position."""
        headings = self.headings or [""] * self.width
        repeats = pd.Index(headings).duplicated(keep=False)
        return [
            quoted(headings[column]) if headings[column] and not repeats[column] else str(column)
            for column in columns
        ]

    def described(self, columns: Sequence[int]) -> str:
        """Name columns in a message, such as "columns a, b and 40 more"."""
        noun = "column" if len(columns) == 1 else "columns"
        return f"{noun} {first_few(self.names(columns))}"

    def line(self, row: int) -> int:
        """Return where a row stood in its source, counting from 1."""
        return row + 1 if self.lines is None else int(self.lines[row])

    def place(self, row: int) -> str:
        """Point at a row in a message, such as "line 7"."""
        return self.origin.value.format(self.line(row))


def _numbers_and_words(cells: pd.Series, decimal: str) -> tuple[pd.Series, pd.Series]:
    """Return a column as numbers and as text, each with its missing values masked."""
    words = cells.astype("string").str.replace(NUL, " ").str.strip()
    words = words.mask(words.isin(["", *MISSING]))
    numbers = as_numbers(words, decimal)
    if numbers.notna().any():
        words = words.mask(words.isin(NOTHING))
    return numbers, words


def is_count(labels: pd.Index | list[str]) -> bool:
    """Say whether these labels are only 0, 1, 2, … or 1, 2, 3, …."""
    labels = pd.Index(labels).astype(str)
    counts = (pd.RangeIndex(start, start + len(labels)).astype(str) for start in (0, 1))
    return any(labels.equals(count) for count in counts)
