"""The short table of a summary: the axes that vary, and one quantity beside its theory."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import OF_SHORT_TABLE, of
from ridgesim.common.lines import listed
from ridgesim.errors import InputError, unknown
from ridgesim.model.rows import HeldOut
from ridgesim.model.targets import Labels
from ridgesim.quantities.base import has_negative_penalty
from ridgesim.tables.axes import GridAxes, output_counts
from ridgesim.tables.chosen import chosen_values, with_chosen
from ridgesim.tables.standard_errors import on_missing_errors, standard_errors
from ridgesim.tables.statistics import divisor, floats

VALUES = OF_SHORT_TABLE


def quantities_in(summary: pd.DataFrame) -> list[str]:
    """List the quantities that a summary holds."""
    return [name for name in quantities.every() if of(name, "median") in summary]


def short_table(summary: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Return a row for each point, with the axes that vary and then the `VALUES`.

    A λ or a time that a rule chose follows the axes, if it varies.
    """
    return table_along(with_chosen(GridAxes(summary)), summary, quantity)


def labelled_table(summary: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Return the short table for a file, which has no caption to say what its values are.

    The columns `quantity` and `statistic` say so instead, between the axes and the `VALUES`.
    """
    table = short_table(summary, quantity)
    labels = pd.DataFrame({"quantity": quantity, "statistic": statistic_of(summary, quantity)})
    axes = _renamed_if_taken(table.drop(columns=list(VALUES)), labels)
    return pd.concat([axes, labels, table[list(VALUES)]], axis=1)


def table_along(axes: pd.DataFrame, summary: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Return these `axes`, and then the `VALUES`."""
    _require_quantity(summary, quantity)
    values = values_of(summary, quantity)
    return pd.concat([_renamed_if_taken(axes, values), values], axis=1)


def _renamed_if_taken(axes: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Rename any parameter of the user's that has the name of one of `ours`."""
    return axes.rename(columns={name: f"{name}_given" for name in ours})


def values_of(summary: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Return the `VALUES` of each point. Those that a quantity does not have are null."""

    def column(statistic: str) -> np.ndarray:
        return floats(summary, of(quantity, statistic))

    theory = column("theory")
    simulated = np.where(_takes_median(summary, quantity), column("median"), column("mean"))
    is_forecast = np.isfinite(column("theory_se"))
    se = np.where(is_forecast, column("theory_se"), standard_errors(summary, quantity))
    values = (theory, simulated, se, simulated / divisor(theory))
    return pd.DataFrame(dict(zip(VALUES, values, strict=True)), summary.index)


def statistic_of(summary: pd.DataFrame, quantity: str) -> pd.Series:
    """Say whether each point's `simulated` is a "mean" or a "median". It is null where that is."""
    statistic = _takes_median(summary, quantity).map({True: "median", False: "mean"})
    return statistic.where(values_of(summary, quantity)["simulated"].notna())


def _takes_median(summary: pd.DataFrame, quantity: str) -> pd.Series:
    """Say where the median stands in: at a negative λ, and for a quantity with no stored mean."""
    has_no_mean = has_negative_penalty(summary) | (of(quantity, "mean") not in summary)
    return pd.Series(has_no_mean, summary.index)


def _require_quantity(summary: pd.DataFrame, quantity: str) -> None:
    """Refuse a quantity that the summary lacks, and say how to get it."""
    present = quantities_in(summary)
    if quantity in present:
        return
    if quantity in list(quantities.optional()):
        raise InputError(
            f"this sweep has no {quantity}: run its config again with {quantity} set to true. "
            f"It has {listed(present)}."
        )
    column = "lam" if quantity in ("lambda", "λ") else quantity
    if column in summary:
        raise InputError(_where_to_find(column, summary))
    raise InputError(unknown("quantity", quantity, present))


def _where_to_find(column: str, summary: pd.DataFrame) -> str:
    """Say where a column of the summary is, to a user who took it for a quantity."""
    where = "summary.parquet, which is result.summary in Python"
    grid = GridAxes(summary)
    if column in (*with_chosen(grid), *chosen_values(grid)):
        where = f"the table that show prints for every quantity, and of {where}"
    choices = listed(quantities_in(summary))
    return f"{column} is not a quantity, but a column of {where}. The quantities are {choices}."


def on_outputs(table: pd.DataFrame) -> str:
    """Return the words that end a heading if the target has several columns, and otherwise none."""
    counts = set(output_counts(table).tolist())
    if max(counts) == 1:
        return ""
    if len(counts) > 1:
        return ", summed over outputs"
    return f", summed over the {counts.pop()} outputs"


def meaning(table: pd.DataFrame, quantity: str) -> str:
    """Name a quantity of a summary or of `predict`'s table, in words that need no paper."""
    words = _meaning_for_one_output(table, quantity)
    return words + on_outputs(table) if is_standard(quantity) else words


def is_standard(quantity: str) -> bool:
    """Say whether a quantity is the variance, the bias or the risk."""
    return any(standard.name == quantity for standard in quantities.standard())


def has_real_labels(table: pd.DataFrame) -> pd.Series:
    """Mark the rows whose labels are the user's own, and not simulated."""
    return table["signal"] == Labels.kind


def on_held_out_labels(table: pd.DataFrame) -> pd.Series:
    """Mark the rows whose risk is measured on real labels that the fit did not see."""
    return has_real_labels(table) & (table["design"] == HeldOut.kind)


def name_on_labels(table: pd.DataFrame) -> str:
    """Name the risk in two words if every row has real labels, and otherwise in none."""
    if on_held_out_labels(table).all():
        return "test error"
    return "squared error" if has_real_labels(table).all() else ""


def _meaning_for_one_output(table: pd.DataFrame, quantity: str) -> str:
    """Name a quantity. What the risk means depends on the labels and the design."""
    is_test_error = on_held_out_labels(table)
    if quantity not in ("risk", "bias"):
        return quantities.every()[quantity].title
    if quantity == "bias":
        return "Bias (the risk that there would be without added noise)"
    if is_test_error.all():
        return "Risk (the mean squared test error on the held-out rows)"
    if is_test_error.any():
        return "Risk (a test error only for held_out with real labels)"
    if has_real_labels(table).any():
        return "Risk (the mean squared error under the design's law, not on held-out rows)"
    return "Excess risk (the expected squared error of a prediction, less the noise)"


def notes(summary: pd.DataFrame, quantity: str) -> list[str]:
    """Say what the columns `simulated` and `se` hold at these points."""
    found = _on_trials(summary, quantity)
    error = of(quantity, "theory_se")
    if error in summary and summary[error].notna().any():
        found.append("Past your rows nothing is simulated: theory is a forecast, and se its error.")
    return found


def _on_trials(summary: pd.DataFrame, quantity: str) -> list[str]:
    """Say how many trials `simulated` comes from, and where it is not their mean."""
    simulated = summary[summary["trials"] > 0]
    if simulated.empty:
        return []
    fewest = simulated["trials"].min()
    most = simulated["trials"].max()
    count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    trials = f"{count} random training {'set' if most == 1 else 'sets'}"

    takes_median = _takes_median(simulated, quantity)
    if takes_median.all():
        return [f"simulated is the median over {trials}."]
    found = [f"simulated is the mean over {trials}, and se its standard error."]
    if takes_median.any():
        found.append("Where λ < 0 there is no mean, so simulated is the median.")
    values = values_of(simulated, quantity)
    found += on_missing_errors(simulated[~takes_median], quantity, "se")
    if np.isinf(values["theory"][~takes_median]).any():
        median = of(quantity, "median")
        found.append(f"Where theory is inf, the mean never settles: use the summary's {median}.")
    return found
