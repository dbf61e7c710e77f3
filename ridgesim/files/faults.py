"""What must be asked about the columns in use: text, indices, gaps and infinities.

One message names every fault, each with the line of config that settles it.
"""

import re
from collections.abc import Sequence

import numpy as np

from ridgesim.errors import InputError
from ridgesim.files.notation import MOST_LISTED, first_few, is_date, is_number, quoted
from ridgesim.files.reading import Reading
from ridgesim.files.selection import EVERY_COLUMN, Selection
from ridgesim.files.table import MOST_CHOICES, Origin, Table, is_count
from ridgesim.numerics.floats import first

INDEX_HEADING = re.compile(
    r"(^|[\W_])(?i:id)$|[a-z]I[dD]$"  # id, patient_id, patientId
    r"|^(?i:(sl?|sr|serial|case|sample|row)?[\W_]*n[or]\.?)$"  # No, S.No, Nr.
    r"|^(?i:obs(ervation)?\.?|index|idx|#|row[\W_]*(names?|num|number|index)?)$"
)
FEWEST_COUNTED = 4
"""Fewer whole numbers than this may well be consecutive by chance."""
FEWEST_SHUFFLED = 9
"""Fewer than this may well be consecutive in some order."""


def require_settled(table: Table, reading: Reading, selection: Selection) -> None:
    """Refuse a table whose columns in use are not all plain, finite numbers that are data."""
    _refuse(_Faults(table, reading, selection).messages())


def require_sound_cells(table: Table, reading: Reading, selection: Selection) -> None:
    """Refuse only the numbers that are badly written or infinite."""
    faults = _Faults(table, reading, selection)
    _refuse(faults.damage() + faults.infinities())


def _refuse(faults: list[str]) -> None:
    if len(faults) == 1:
        raise InputError(faults[0])
    if faults:
        raise InputError("\n  - ".join(["it has these faults:", *faults]))


class _Faults:
    """The columns in use, sorted by what is wrong with them."""

    def __init__(self, table: Table, reading: Reading, selection: Selection) -> None:
        self.table = table
        self.reading = reading
        self.selection = selection

        self.unexpanded = [j for j in selection.used if j not in selection.one_hot]
        text = [j for j in self.unexpanded if j in table.text]
        is_damaged = {j: _is_meant_as_numbers(table, j) for j in text}
        self.damaged = [j for j in text if is_damaged[j]]
        self.words = [j for j in text if not is_damaged[j]]
        self.indices = self._indices()
        self.to_drop = [j for j in self.words if j not in selection.target] + self.indices

    def _indices(self) -> list[int]:
        """Find the columns that number the rows, among those that the config did not name."""
        unnamed = []
        if self.reading.shape == "table" and not self.reading.columns:
            unnamed += self.selection.features
        if len(self.selection.target) > 1 and not self.reading.target:  # All of a second file.
            unnamed += self.selection.target
        if len(self.table) < FEWEST_COUNTED:
            return []

        start = self.table.numbers[:FEWEST_COUNTED]
        starts_whole = (start > np.floor(start)).sum(axis=0) == 0
        numeric = [
            j for j in unnamed if j not in self.table.text and j not in self.selection.one_hot
        ]
        return [
            column
            for column in numeric
            if (starts_whole[column] and _is_index(self.table, column))
            or (column == 0 and _may_be_transposed_header(self.table))
        ]

    def messages(self) -> list[str]:
        """Describe each fault and its remedy."""
        faults = self.damage()
        if self.words:
            faults.append(self._text())
        if self.indices:
            faults.append(
                f"the numbers in {self.table.described(self.indices)} seem to name the rows, like "
                f"an index: add {self._dropping()} to leave them out, "
                f"or `columns: {EVERY_COLUMN}` to keep them"
            )
        return faults + self._gaps() + self.infinities()

    def _line(self, key: str, given: Sequence[str], columns: Sequence[int]) -> str:
        """Write the line of config that adds these columns to a key, unless it is too long."""
        names = list(dict.fromkeys([*map(quoted, given), *self.table.names(columns)]))
        if len(names) > MOST_CHOICES:
            return f"them to `{key}`"
        return f"`{key}: [{', '.join(names)}]`"

    def _dropping(self, more: Sequence[int] = ()) -> str:
        return self._line("drop", self.reading.drop, [*self.to_drop, *more])

    def damage(self) -> list[str]:
        """Describe the first number in each column that is badly written."""
        faults = [self._damage_in(column) for column in self.damaged[:MOST_LISTED]]
        if len(self.damaged) > MOST_LISTED:
            faults.append(f"so it is in {self.table.described(self.damaged[MOST_LISTED:])}")
        return faults

    def _damage_in(self, column: int) -> str:
        row, word = self.table.first_word(column)
        place = f"{self.table.place(row)}, {self.table.described([column])}"
        remedy = "write it like -1234.5"
        if self.table.width > 1:
            remedy += ", or drop the column"
        elif row == 0 and self.table.origin is Origin.LINES and not re.search(r"\d", word):
            remedy += f", or if it is a heading add `skip_rows: {self.table.line(0) - 1}`"
        return f"{place}: {word!r} is not a plain number: {remedy}"

    def _text(self) -> str:
        """Offer `drop`, and `one_hot` for the columns that hold classes and not names."""
        remedies = []
        if set(self.words) & set(self.to_drop):
            remedies.append(f"{self._dropping()} to leave out the text")
        classes = [column for column in self.words if _holds_classes(self.table, column)]
        if classes and self.reading.shape != "vector":
            line = self._line("one_hot", self.reading.one_hot, classes)
            remedies.append(f"{line} for an indicator of each value")
        remedy = f"add {', or '.join(remedies)}"
        if not remedies:
            remedy = "a target must hold numbers, or classes that repeat"

        row, word = self.table.first_word(self.words[0])
        example = f"{self.table.place(row)} has {word!r}"
        return f"there is text in {self.table.described(self.words)} ({example}): {remedy}"

    def _gaps(self) -> list[str]:
        """Describe the missing values, unless the config says to drop their rows, and it can."""
        columns = np.array(self.selection.used)
        missing = self.table.missing()[:, columns]
        rows = np.flatnonzero(missing.any(axis=1))
        can_drop = len(rows) < len(self.table) and self._can_drop_rows()
        if not len(rows) or (self.reading.drops_missing and can_drop):
            return []

        features_have_gaps = missing[:, : len(self.selection.features)].any()
        is_gapped_matrix = self.reading.shape == "square" and features_have_gaps
        empty = columns[missing.all(axis=0)].tolist()
        is_target_empty = bool(self.selection.target) and set(self.selection.target) <= set(empty)
        if empty and not is_target_empty:
            remedy = f"add {self._dropping(empty)} to leave out what is empty"
        elif can_drop and not is_gapped_matrix:
            remedy = "add `missing: drop` to leave out those rows"
        else:
            remedy = "fill them in"
        gapped = self.table.described(columns[missing.any(axis=0)].tolist())
        places = first_few([self.table.place(row) for row in rows.tolist()])
        return [f"values are missing in {gapped} ({places}): {remedy}"]

    def _can_drop_rows(self) -> bool:
        """Say no for coefficients that go by position, as the later ones would move up."""
        if self.reading.shape != "vector" or self.reading.zero_is_harmless:
            return True
        return self.table.labels is not None and not is_count(self.table.labels)

    def infinities(self) -> list[str]:
        """Describe the first infinite value, if there is one."""
        cell = first(np.isinf(self.table.numbers)[:, self.unexpanded])
        if cell is None:
            return []
        row, position = divmod(cell, len(self.unexpanded))
        column = self.table.described([self.unexpanded[position]])
        return [f"{self.table.place(row)}, {column} is infinite: give it a finite value"]


def _is_meant_as_numbers(table: Table, column: int) -> bool:
    """Say whether a text column is half numbers, or its first word is a number badly written."""
    _, word = table.first_word(column)
    if is_number(word) and not is_date(word):
        return True
    return bool(2 * np.isfinite(table.numbers[:, column]).sum() >= len(table))


def _holds_classes(table: Table, column: int) -> bool:
    """Say whether a column's values repeat, twice each on average, as ids and names do not."""
    return 2 * table.cells(column).nunique() <= len(table) + 1


def _is_index(table: Table, column: int) -> bool:
    """Say whether a column has whole numbers that go in steps of 1, or are headed like an id."""
    values = table.numbers[:, column]
    values = values[np.isfinite(values)]
    if len(values) < 2 or (values % 1 != 0).any():
        return False
    if table.headings and INDEX_HEADING.search(table.headings[column]):
        return len(np.unique(values)) > 2  # Two values are an indicator, whatever its name.
    if len(values) >= FEWEST_SHUFFLED:
        values = np.sort(values)
    steps = np.diff(values)
    return bool((steps == 1).all() or (steps == -1).all())


def _may_be_transposed_header(table: Table) -> bool:
    """Say whether the first column, once the file's first line, could name the observations."""
    if table.origin is not Origin.TRANSPOSED_LINES or table.labels is not None:
        return False
    steps = np.diff(table.numbers[:, 0])
    return table.is_identifier(0) or bool((steps > 0).all() or (steps < 0).all())
