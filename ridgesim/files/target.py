"""A target that comes apart from its features, and how their rows are paired."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ridgesim.common.values import counted
from ridgesim.errors import InputError
from ridgesim.files.notation import first_few
from ridgesim.files.reading import Names, Reading
from ridgesim.files.shapes import with_labels
from ridgesim.files.table import Table, is_count
from ridgesim.system.progress import notice


class _LabelledTarget(NamedTuple):
    """A target, and one way to tell its rows apart."""

    table: Table
    labels: pd.Index
    is_key: bool = False
    """Whether the labels come from a column that the features have too, under the same heading."""


def as_rows(target: Table, rows: int, reading: Reading) -> Table:
    """Arrange a target with a row for each observation, where the features have so many `rows`."""
    if len(target) == 1 and target.width == rows > 1:
        names = pd.Index(target.headings) if target.headings else None
        return replace(Table.of_array(target.numbers.T), labels=names)
    is_one_text_column = target.width == 1 and 0 in target.text
    if is_one_text_column and not target.headings and len(target) == rows + 1:
        return replace(target.rows(slice(1, None)), headings=[target.text[0][0]])
    return with_labels(target, reading)


def paired(
    table: Table, features: list[int], target: Table, reading: Reading, outputs: Names
) -> Table:
    """Return the `target` with a row for each of the `table`'s, whose `features` are columns.

    Labels decide if both sides have the same ones. A row that has no target gets a missing value.
    Without labels, the rows go by position. The target's `outputs` are never taken for labels.
    """
    feature_labels = _possible_labels(table, features, reading)
    pairings = list(product(_labelled_versions(target, table, features, outputs), feature_labels))
    for version, labels in pairings:
        # Labels that were only counted off could be among a longer target's by chance.
        is_meaningful = version.is_key or len(labels) == len(version.labels) or not is_count(labels)
        if is_meaningful and labels.isin(version.labels).all():
            return version.table.rows(version.labels.get_indexer(labels))
    for version, labels in pairings:
        if _overlap_is_meaningful(labels, version):
            return _with_gaps(version.table, version.labels.get_indexer(labels), labels)

    fault = _mismatch(table, feature_labels, target)
    if reading.shape == "table" and _fits_the_columns(table, features, target):
        cause = fault or "its row labels are the features' headings"
        advice = "take away `transpose`" if reading.transpose else "add `transpose: true`"
        raise InputError(f"{cause}. It has a row for each of their columns: {advice}")
    if fault:
        raise InputError(fault)
    return target


def _possible_labels(table: Table, features: list[int], reading: Reading) -> list[pd.Index]:
    """List what could name the table's rows: its labels, and columns that are not features."""
    numeric_features = set(features) - set(table.text)
    candidates = [] if table.labels is None else [table.labels]
    for column in range(table.width):
        if column not in numeric_features and table.is_identifier(column):
            candidates.append(table.cells(column))
    if reading.shape == "square" and table.headings:
        headings = [table.headings[column] for column in features]
        if len(headings) == len(table):
            candidates.append(pd.Index(headings))
    return sorted((labels.astype(str) for labels in candidates), key=is_count)


def _labelled_versions(
    target: Table, table: Table, features: list[int], outputs: Names
) -> list[_LabelledTarget]:
    """List the ways to label a target's rows: by a key, by its first column, or as it is."""
    numeric_features = set(features) - set(table.text)
    key_headings = {
        heading.casefold()
        for column, heading in enumerate(table.headings or ())
        if column not in numeric_features and table.is_identifier(column)
    }
    key_headings -= {"", *map(str.casefold, outputs)}

    versions = []
    for column, heading in enumerate(target.headings or [""]):
        is_key = heading.casefold() in key_headings
        may_label = is_key or (column == 0 and heading not in outputs)
        if may_label and target.width > 1 and target.is_identifier(column):
            others = target.columns([j for j in range(target.width) if j != column])
            versions.append(_LabelledTarget(others, target.cells(column).astype(str), is_key))
    if target.labels is not None and target.labels.astype(str).is_unique:
        versions.append(_LabelledTarget(target, target.labels.astype(str)))
    return sorted(versions, key=lambda version: not version.is_key)


def _overlap_is_meaningful(labels: pd.Index, version: _LabelledTarget) -> bool:
    """Say whether two sets of labels share a name, or share more numbers than chance would give."""
    counts = [is_count(labels), is_count(version.labels)]
    if all(counts) or (any(counts) and not version.is_key):  # One may count from 0, and one from 1.
        return False
    shared = labels[labels.isin(version.labels)]
    shares_a_name = not shared.str.fullmatch(r"-?\d+").all()
    shares_a_key = version.is_key and len(shared) > 0
    return shares_a_name or shares_a_key or 2 * len(shared) > len(labels)


def _with_gaps(target: Table, positions: np.ndarray, labels: pd.Index) -> Table:
    """Take the target's rows at these `positions`, with missing values where a position is −1."""
    is_absent = positions < 0
    absent = labels[is_absent].tolist()
    notice(f"The target lacks {counted(len(absent), 'row')} of the features: {first_few(absent)}.")

    taken = target.rows(np.where(is_absent, positions.max(), positions))
    numbers = np.where(is_absent[:, None], np.nan, taken.numbers)
    text = {j: np.where(is_absent, np.array(None), cells) for j, cells in taken.text.items()}
    return replace(taken, numbers=numbers, text=text, labels=labels)


def _mismatch(table: Table, feature_labels: list[pd.Index], target: Table) -> str | None:
    """Say why the rows cannot go by position, or return None if they can."""
    if feature_labels and target.labels is not None:
        labels = feature_labels[0]
        target_labels = target.labels.astype(str)
        both_are_names = not (is_count(labels) or is_count(target_labels))
        if both_are_names and not labels.equals(target_labels):
            strays = first_few(labels[~labels.isin(target_labels)].tolist()) or "some are repeated"
            return f"its row labels do not match the features' ({strays})"
    if len(target) != len(table):
        return f"the target has {len(target)} rows, the features {len(table)}"
    return None


def _fits_the_columns(table: Table, features: list[int], target: Table) -> bool:
    """Say whether the target has a row for each column of numbers, by its length or its labels."""
    numeric_features = set(features) - set(table.text)
    if len(target) == len(numeric_features) != len(table):
        return True
    if not table.headings or target.labels is None or is_count(target.labels):
        return False
    headings = pd.Index([table.headings[column] for column in features])
    return bool(2 * headings.isin(target.labels.astype(str)).sum() > len(headings))
