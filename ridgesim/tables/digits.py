"""Numbers as text, with as many digits as they deserve."""

import math
import re
import statistics
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ridgesim.common.lines import one_line
from ridgesim.tables.axes import RULE

MISSING = "-"
USUAL_DIGITS = 4
MOST_DIGITS = 10
"""The theory is exact to about so many."""
ALL_DIGITS = 17
"""So many tell any two floats apart."""
SAME_TO_DIGITS = 12
"""A range's values keep so many. Numbers that agree so far differ only by round-off."""
IN_FULL = 1e9
"""A smaller whole number is written without an exponent."""
ROUNDED_IN_FULL = 1e6
"""So is a smaller rounded number, such as a standard error of 140."""
USUAL_RATIOS = (0.1, 10)
"""Between these, the ratios of one column share their number of decimals."""
NUMERIC = re.compile(r"[+-]?(\d[-+\d.,e%]*( ± [\d.,]+)?|inf)")
"""A number as a table prints it, perhaps with its margin."""
VALUE_IN_LABEL = re.compile(r"(?:^|(?<==))-?\d+\.\d+(?:e[-+]\d+)?(?=$|[,)])")
"""A number that is a whole label, or that follows a name in one, as in "gamma=0.25"."""


def is_numeric(cells: Iterable[str]) -> bool:
    """Say whether a column of text holds only numbers, and so should be set to the right."""
    return all(cell == MISSING or NUMERIC.fullmatch(cell) for cell in cells)


def significant(value: float, digits: int = USUAL_DIGITS) -> str:
    """Write a value to so many digits, and keep any trailing zeros."""
    if math.isnan(value):
        return MISSING
    if value == 0:
        return "0"
    text = f"{value:#.{digits}g}".removesuffix(".")
    if "e+" in text and abs(float(text)) < ROUNDED_IN_FULL:
        return f"{float(text):.0f}"
    return text


def brief(value: object, digits: int = USUAL_DIGITS) -> str:
    """Write any cell on one line. A number has at most so many digits, unless it is whole."""
    if pd.isna([value])[0]:
        return MISSING
    if not isinstance(value, float):
        return one_line(str(value))
    if value.is_integer() and abs(value) < IN_FULL:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def axis_cells(axis: pd.Series) -> list[str]:
    """Write an axis's values, with enough digits to tell them all apart."""
    values = axis.tolist()
    if axis.name == RULE:  # Among other rules, a fixed λ is the text of all its digits.
        values = [_number_if_it_is_one(value) for value in values]
    numbers = {value for value in values if isinstance(value, float) and not math.isnan(value)}
    distinct = {brief(number, SAME_TO_DIGITS) for number in numbers}
    for digits in range(USUAL_DIGITS, SAME_TO_DIGITS + 1):
        if len({brief(number, digits) for number in numbers}) == len(distinct):
            break
    return [brief(value, digits) for value in values]


def brief_labels(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to one whose numbers have only enough digits to tell the labels apart."""

    def rounded(label: str, digits: int) -> str:
        return VALUE_IN_LABEL.sub(lambda number: brief(float(number[0]), digits), label)

    distinct = set(labels)
    for digits in range(USUAL_DIGITS, ALL_DIGITS + 1):
        shortened = {label: rounded(label, digits) for label in distinct}
        if len(set(shortened.values())) == len(distinct):
            break
    return shortened


def _number_if_it_is_one(value: Any) -> object:
    try:
        return float(value)
    except ValueError:
        return value


def digits_for(value: float, error: float) -> int:
    """Count the digits of a value that reach its error's second digit."""
    if not (0 < error < math.inf and 0 < abs(value) < math.inf):
        return USUAL_DIGITS
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return min(max(digits, USUAL_DIGITS), MOST_DIGITS)


def value_cells(values: pd.DataFrame) -> pd.DataFrame:
    """Write a short table's theory, simulated, se and ratio. A column with no value is left out."""
    rows = []
    for theory, simulated, se, _ in values.itertuples(index=False):
        digits = digits_for(simulated, se)
        rows.append(
            {
                "theory": significant(theory, digits),
                "simulated": significant(simulated, digits),
                "se": significant(se, 2),
            }
        )
    is_shown = values.notna().any()
    is_shown["se"] |= is_shown["ratio"]  # That there is no error to give is worth showing.
    return pd.DataFrame(rows, values.index).assign(ratio=_ratio_cells(values)).loc[:, is_shown]


def _ratio_cells(values: pd.DataFrame) -> list[str]:
    """Write the ratios to the same decimal: the one that the median row's error calls for.

    A ratio that is far from 1 gets the usual number of digits instead.
    """
    is_usual = values["ratio"].between(*USUAL_RATIOS, inclusive="left")
    wanted = []
    for theory, _, se, ratio in values[is_usual].itertuples(index=False):
        wanted.append(digits_for(ratio, se / theory) - 1 - math.floor(math.log10(ratio)))
    decimals = statistics.median_high(wanted) if wanted else 0
    pairs = zip(values["ratio"], is_usual, strict=True)
    return [f"{ratio:.{decimals}f}" if usual else significant(ratio) for ratio, usual in pairs]


def gap_cells(values: pd.DataFrame) -> list[str]:
    """Write how far each simulated value is from its theory, as a percentage of the theory."""
    cells = []
    for ratio in values["ratio"]:
        percent = 100 * (ratio - 1)
        if math.isnan(percent):
            cells.append(MISSING)
        else:
            digits = 2 if abs(percent) < 99.5 else USUAL_DIGITS
            sign = "+" if percent > 0 else ""
            cells.append(f"{sign}{significant(percent, digits)}%")
    return cells
