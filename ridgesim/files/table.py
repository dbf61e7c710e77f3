"""A table as it was read, before anything is decided about its columns."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim.errors import InputError, unknown
from ridgesim.model.precision import Stored
from ridgesim.values import real_part

MISSING = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NAN", "na", "null", "NULL", "?", "-", "."),
    *("<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)
NOTHING = ("None", "none")
"""Missing among numbers, but a category like any other among words."""
TRUTHS = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
"""What pandas calls a column that had no heading."""
SHOWN_HEADINGS = 50

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Table:
    """`numbers` is NaN where a cell is missing or is not a number.

    `text` has the cells of each column that is not all numbers, and `labels` names the rows.
    `lines` says where each row stands in its file.
    """

    numbers: Stored
    text: dict[int, NDArray[np.object_]]
    headings: list[str] | None = None
    labels: pd.Index | None = None
    lines: NDArray[np.int64] | None = None

    @classmethod
    def of_array(cls, array: Any, heading: str | None = None) -> Self:
        array = real_part(np.asarray(array))
        if array.ndim > 2 or not array.size:
            raise InputError(f"{heading or 'it'} must be a table, but has shape {array.shape}")
        array = array if array.ndim == 2 else array.reshape(-1, 1)
        headings = [heading] * array.shape[1] if heading else None
        if array.dtype.names:
            raise InputError(
                f"{heading or 'it'} is a structure: save its fields as arrays of their own"
            )
        if array.dtype.kind == "f":
            return cls(array, {}, headings)
        return replace(cls.of_cells(pd.DataFrame(array)), headings=headings)

    @classmethod
    def of_cells(cls, cells: pd.DataFrame, decimal: str = ".") -> Self:
        cells, text = cells.set_axis(range(cells.shape[1]), axis="columns"), {}
        for j, dtype in enumerate(cells.dtypes):
            if dtype.kind == "c":
                cells[j] = real_part(cells[j].to_numpy())
            elif dtype.kind not in "fiub":
                words = cells[j].astype("string").str.strip()
                words = words.mask(words.isin(["", *MISSING]))
                cells[j] = _as_numbers(words, decimal)
                if cells[j].notna().any():
                    words = words.mask(words.isin(NOTHING))
                if (cells[j].isna() & words.notna()).any():
                    text[j] = words.to_numpy(object, na_value=None)
        single = all(dtype == np.float32 for dtype in cells.dtypes)
        return cls(cells.to_numpy(np.float32 if single else float), text)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame | pd.Series) -> "Table":
        frame = pd.DataFrame(frame)
        headed = list(frame.columns) != list(range(frame.shape[1]))
        headings = [UNNAMED.sub("", str(name).strip()) for name in frame.columns]
        table = replace(cls.of_cells(frame), labels=frame.index.to_flat_index())
        return table.with_headings(headings) if headed else table

    def with_headings(self, headings: list[str]) -> "Table":
        """Leading columns without a heading, or an `index`, are the rows' labels."""
        table = replace(self, headings=headings).without_spacers()
        assert table.headings is not None
        count = next((j for j, heading in enumerate(table.headings) if heading), 0)
        if table.width > 1 and table.headings[0] == "index" and table.is_identifier(0):
            count = 1
        return table.labelled_by(count) if count else table

    def without_spacers(self) -> "Table":
        unheaded = np.array([not heading for heading in self.headings or [""] * self.width])
        unheaded[list(self.text)] = False
        blank = [
            j
            for j in np.flatnonzero(unheaded & np.isnan(self.numbers[0])).tolist()
            if np.isnan(self.numbers[:, j]).all()
        ]
        return self.columns([j for j in range(self.width) if j not in blank]) if blank else self

    def labelled_by(self, count: int) -> "Table":
        """The first `count` columns go, and the last of them labels the rows."""
        return replace(self.columns(range(count, self.width)), labels=self.cells(count - 1))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.numbers.shape[1]

    def columns(self, chosen: Sequence[int]) -> "Table":
        text = {k: self.text[j] for k, j in enumerate(chosen) if j in self.text}
        headings = self.headings and [self.headings[j] for j in chosen]
        is_run = len(chosen) and list(chosen) == list(range(chosen[0], chosen[-1] + 1))
        index = slice(chosen[0], chosen[-1] + 1) if is_run else list(chosen)  # A slice is no copy.
        return replace(self, numbers=self.numbers[:, index], text=text, headings=headings)

    def rows(self, chosen: slice | NDArray[Any]) -> "Table":
        numbers, text = self.numbers[chosen], {j: cells[chosen] for j, cells in self.text.items()}
        text = {
            j: own for j, own in text.items() if (np.isnan(numbers[:, j]) & pd.notna(own)).any()
        }
        labels = None if self.labels is None else self.labels[chosen]
        return Table(numbers, text, self.headings, labels, self._lines[chosen])

    def beside(self, other: "Table") -> "Table":
        text = self.text | {self.width + j: cells for j, cells in other.text.items()}
        headings = [h for table in (self, other) for h in table.headings or [""] * table.width]
        numbers = np.hstack([self.numbers, other.numbers])
        return replace(self, numbers=numbers, text=text, headings=headings)

    def cells(self, column: int) -> pd.Index:
        """A column's values, as labels or categories."""
        if column in self.text:
            return pd.Index(self.text[column])
        values = self.numbers[:, column]
        whole = np.isfinite(values).all() and (values % 1 == 0).all() and abs(values).max() < 2**63
        return pd.Index(values.astype(np.int64) if whole else values)

    def is_identifier(self, column: int) -> bool:
        cells = self.cells(column)
        return cells.is_unique and cells.dtype.kind != "f" and not cells.hasnans

    def missing(self) -> Mask:
        found = np.isnan(self.numbers)
        for j, cells in self.text.items():
            found[:, j] = pd.isna(cells)
        return found

    def gaps(self, columns: list[int]) -> Mask:
        """The rows in which any of these `columns` has no value."""
        return np.logical_or.reduce(self.missing()[:, columns], axis=1)

    def matching(self, name: str) -> list[int]:
        """The columns with this heading, in any letter case if need be, or at this position."""
        for same in (str, str.casefold):
            if found := [j for j, own in enumerate(self.headings or ()) if same(own) == same(name)]:
                return found
        if re.fullmatch(r"-?[0-9]+", name) and -self.width <= int(name) < self.width:
            return [int(name) % self.width]
        return []

    def find(self, names: Iterable[str], key: str, what: str = "column") -> list[int]:
        found: list[int] = []
        for name in names:
            if not (columns := self.matching(name)):
                valid = [*dict.fromkeys(self.headings or ())][:SHOWN_HEADINGS]
                positions = f"positions from 0 to {self.width - 1}"
                raise InputError(unknown(what, name, [*valid, positions]), key)
            found += columns
        return list(dict.fromkeys(found))

    def names(self, columns: Iterable[int]) -> str:
        """As a config would list them."""
        names = [self._name(j) for j in columns]
        return ", ".join(map(quoted, dict.fromkeys(names)))

    def _name(self, column: int) -> str:
        heading = self.headings[column] if self.headings else ""
        return heading if heading and self.matching(heading) == [column] else str(column)

    @property
    def _lines(self) -> NDArray[np.int64]:
        return -np.arange(1, len(self) + 1) if self.lines is None else self.lines

    def place(self, row: int) -> str:
        """A table that is not in lines counts its rows, which it holds as negative lines."""
        line = self._lines[row]
        return f"line {line}" if line > 0 else f"row {-line}"


def quoted(name: str) -> str:
    plain = re.fullmatch(r"\w[\w. -]*", name) and name.lower() != "null"
    return name if plain else json.dumps(name, ensure_ascii=False)


def _as_numbers(words: pd.Series, decimal: str) -> pd.Series:
    truths = words.str.lower().map(TRUTHS).astype(float)
    if truths.notna().sum() == words.notna().sum():
        return truths
    words = words.str.replace("−", "-").str.replace(r"([0-9])[dD]([-+][0-9])", r"\1e\2", regex=True)
    if decimal == ",":  # A point can then only separate thousands, so it makes no number.
        words = words.str.replace(".", "'").str.replace(",", ".")
    numeric = words.str.fullmatch(NUMBER).to_numpy(bool, na_value=False)
    values = np.full(len(words), np.nan)
    values[numeric] = words[numeric].to_numpy(object).astype(float)
    return pd.Series(values, words.index)


def is_count(labels: pd.Index | list[str]) -> bool:
    """Whether these are only 0, 1, 2, … or 1, 2, 3, …."""
    labels = pd.Index(labels).astype(str)
    return any(labels.equals(pd.RangeIndex(k, k + len(labels)).astype(str)) for k in (0, 1))
