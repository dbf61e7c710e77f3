"""Fitting a finished folder's rates, and storing them beside its tables."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from ridgesim.errors import InputError
from ridgesim.store import record, tables
from ridgesim.store.folder import LOCAL_RATES, RATES, Folder
from ridgesim.store.outputs import claim, publishing
from ridgesim.tables.rates import fit_rates, needed_columns


class Rates(NamedTuple):
    """A summary, its slopes over all n, and its slopes between neighbouring n."""

    summary: pd.DataFrame
    overall: pd.DataFrame
    local: pd.DataFrame


def write_rates(folder: Folder) -> Rates:
    """Fit the slopes, and write their tables and their figure."""
    from ridgesim.plots.rates import draw_rates  # Only now is matplotlib worth importing.

    summary, stored = tables.read(folder, folder.summary)
    trials, _ = tables.read(folder, folder.trials, needed_columns)
    overall = fit_rates(trials, summary, local=False)
    local = fit_rates(trials, summary, local=True)

    claim(folder, *folder.rates)
    check_folder = partial(record.require_current, stored, folder)
    with publishing(folder, stored["rows_id"], check_folder) as outputs:
        tables.write(outputs, folder.table(RATES), [pa.Table.from_pandas(overall)], stored)
        tables.write(outputs, folder.table(LOCAL_RATES), [pa.Table.from_pandas(local)], stored)
        draw_rates(outputs, summary, overall)
    return Rates(summary, overall, local)


def refresh_rates(folder: Folder, current: record.Record) -> None:
    """Fit the rates again if the folder has some that came from fewer trials."""
    with suppress(OSError, pa.ArrowInvalid, InputError):  # It has no rates of ours.
        fitted_from = record.of_table(folder.table(RATES))
        if record.only_adds_trials(current, fitted_from):
            write_rates(folder)
