"""What `predict` prints."""

from functools import partial

import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import CAVEAT, EQUIVALENT, FORECAST_ERROR, of
from ridgesim.common.lines import listed
from ridgesim.proof import diagnostics
from ridgesim.tables.aligned import aligned
from ridgesim.tables.axes import GridAxes
from ridgesim.tables.digits import USUAL_DIGITS, brief, significant
from ridgesim.tables.latex import to_latex
from ridgesim.tables.short import has_real_labels, meaning

DIGITS_OF_ONE_POINT = 10
DIGITS = 7
NOTES = {
    "lam_star": "lam_star is the effective penalty λ⋆, which the theory solves for.",
    "df1": "df1 and df2 count the effective degrees of freedom at λ⋆.",
    EQUIVALENT: "lam_equivalent is the λ at which ridge reaches as far as the estimator.",
    of("risk", "offset"): "An offset is the expected value of simulated / theory − 1 at this n.",
    of("risk", "spread"): "A spread is that ratio's standard deviation over training sets.",
}
FORECAST_NOTE = "A risk with a standard error, risk se, is a forecast past your rows."
LABELS_NOTE = "The noise in real labels counts as bias. The variance is from tau alone."


def predictions_text(table: pd.DataFrame) -> str:
    """Write the theory of each quantity, and below it the numbers that lie behind the theory."""
    grid = GridAxes(table)
    lines = [
        f"{meaning(table, 'risk')},",
        "as the theory predicts it. It is the variance plus the bias:",
        aligned(*_axes_and_theory(table, grid)),
        *caveats(table),
    ]
    if has_real_labels(table).any():
        lines.append(LABELS_NOTE)
    if table[FORECAST_ERROR].notna().any():
        lines.append(FORECAST_NOTE)
    lines += ["", *_behind_the_theory(table, grid), "--csv prints every column, in full precision."]
    return "\n".join(lines)


def predictions_latex(table: pd.DataFrame) -> str:
    """Write only the theory of each quantity, as LaTeX."""
    return to_latex(*_axes_and_theory(table, GridAxes(table)))


def _theory_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Write each quantity's theory, and the standard error of any forecast."""
    digits = DIGITS_OF_ONE_POINT if len(table) == 1 else DIGITS
    predicted = quantities.predicted_in(table)
    theory = table[[of(name, "theory") for name in predicted]].set_axis(predicted, axis=1)
    cells = theory.map(brief, digits=digits)
    if table[FORECAST_ERROR].notna().any():
        cells["risk se"] = table[FORECAST_ERROR].map(significant, digits=2)
    return cells


def _behind_the_theory(table: pd.DataFrame, grid: GridAxes) -> list[str]:
    """Write λ⋆, the degrees of freedom, the finite-n terms and any diagnostics, with notes."""
    behind = [name for name in ("lam_star", "df1", "df2", EQUIVALENT) if name in table]
    finite_n = [name for name in table if name.endswith(("_offset", "_spread"))]
    results = table.columns.difference(grid.settings.columns, sort=False)
    of_paper = [name for name in results if name in diagnostics.COLUMNS]
    if len(table) > 1:  # Those of the variance and the bias would take two more tables.
        finite_n = [name for name in finite_n if name.startswith("risk")]
    others = table[[*behind, *finite_n, *of_paper]].dropna(axis=1, how="all").columns.tolist()
    if len(table) == 1:
        lines = [_listing(table[others].map(brief, digits=DIGITS_OF_ONE_POINT).iloc[0])]
    else:
        lines = [aligned(grid.printed(), table[others].map(brief))]
    lines += [note for name, note in NOTES.items() if name in others]
    if of_paper:
        lines.append("The others are the paper's diagnostics, which docs/paper.md defines.")
    return lines


def _axes_and_theory(table: pd.DataFrame, grid: GridAxes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the two sides of the table. A value that follows from the axes is not one of them."""
    axes = grid.printed()
    others = _other_settings(table, grid, axes)
    is_constant = others.nunique() == 1
    results = others.loc[:, ~is_constant].join(_theory_cells(table))
    return axes.join(others.loc[:, is_constant]), results


def _other_settings(table: pd.DataFrame, grid: GridAxes, axes: pd.DataFrame) -> pd.DataFrame:
    """Write n, λ and τ where the `axes` lack them, and any time that was worked out."""
    names = ["n", "lam", "tau"]
    if "time" in table and "time" in grid.settings:
        was_worked_out = grid.numbers("time").isna() & table["time"].notna()
        if was_worked_out.any():
            names.append("time")

    found = {}
    for name in names:
        # The reader may want to use λ, so it gets as many digits as the theory.
        cells = table[name].map(partial(brief, digits=DIGITS if name == "lam" else USUAL_DIGITS))
        if name not in axes:
            found[name] = cells
        elif not pd.api.types.is_numeric_dtype(axes[name]):
            found[f"{name} used"] = cells
    return pd.DataFrame(found, table.index)


def caveats(table: pd.DataFrame) -> list[str]:
    """Say what the theory leaves out, if it is known to fail at some point."""
    if CAVEAT not in table or table[CAVEAT].isna().all():
        return []
    where = "here" if table[CAVEAT].notna().all() else "at some of these points"
    causes = listed(table[CAVEAT].dropna().unique().tolist())
    return [f"The theory is known to fail {where}, as it leaves out {causes}."]


def _listing(cells: pd.Series) -> str:
    """Write one point's values, one on each line."""
    return aligned(pd.DataFrame({"name": cells.index}), pd.DataFrame({"value": cells.to_numpy()}))
