"""The short table, and the order of the long ones' columns."""

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from ridgesim.tables.aligned import aligned
from ridgesim.tables.digits import axis_cells, gap_cells, value_cells
from ridgesim.tables.short import VALUES, meaning
from tests.helpers import SMALL, close


def test_the_table_has_the_axes_that_vary_and_then_the_summarys_values():
    result = ridgesim.sweep(SMALL | {"trials": 30, "gcv": True})
    for quantity in ("risk", "bias", "gcv"):
        table = result.table(quantity)
        assert list(table) == ["alpha", "lam", "n", "theory", "simulated", "se", "ratio"]
        stored = [f"{quantity}_{name}" for name in ("theory", "mean", "se", "ratio")]
        close(table[list(VALUES)], result.summary[stored], 1e-15)


def test_one_point_has_no_axes():
    result = ridgesim.sweep(SMALL | {"spectrum": PowerLaw(2), "n": 9, "lambda": 0})
    assert tuple(result.table()) == VALUES
    assert result._repr_html_().count("<th>") == len(VALUES)


def test_a_quantity_that_is_missing_or_mistyped_is_explained():
    result = ridgesim.sweep(SMALL)
    with pytest.raises(ridgesim.InputError, match="with loo set to true"):
        result.table("loo")
    with pytest.raises(ridgesim.InputError, match="did you mean 'variance'"):
        result.table("varience")


def test_the_median_stands_in_where_there_is_no_mean_and_the_display_says_so():
    config = {"spectrum": Isotropic(d=200), "signal": TopK(1), "n": 30, "lambda": [-0.5, 1]}
    result = ridgesim.sweep(config | {"s_min": True})
    summary = result.summary
    close(result.table().simulated, [summary.risk_median[0], summary.risk_mean[1]])
    close(result.table("s_min").simulated, summary.s_min_median)
    assert "Where λ < 0 there is no mean" in repr(result)


def test_a_result_displays_its_table_as_text_and_in_a_notebook():
    spectra = [PowerLaw(2, name="<b>steep</b> " * 12), PowerLaw(1.5, name="flat")]
    result = ridgesim.sweep(SMALL | {"spectrum": spectra, "n": list(range(10, 22))})
    assert max(map(len, repr(result).splitlines())) <= 80
    for shown in (repr(result), result._repr_html_()):
        assert value_cells(result.table()[list(VALUES)]).simulated.iloc[-1] in shown
        assert "20 of the 48 rows" in shown
        assert "power_law" not in shown
    assert "<b>" not in result._repr_html_()


def test_a_notebooks_first_ten_columns_hold_the_point_and_its_theory():
    result = ridgesim.sweep(SMALL)
    theory = ridgesim.predict(PowerLaw(2), TopK(1), 5)
    for table in (result.summary, result.trials, theory):
        assert {"spectrum", "design", "n", "lam", "risk_theory"} <= set(table.columns[:10])
    assert {"risk_mean", "risk_se", "risk_ratio"} <= set(result.summary.columns[:10])
    assert list(ridgesim.summarize(result.trials)) == list(result.summary)


def test_only_held_out_real_labels_are_called_a_test_error():
    def called(signal, design):
        return meaning(pd.DataFrame({"signal": [signal], "design": [design]}), "risk")

    assert "test error" in called("labels", "held_out")
    for other in (("labels", "rows"), ("labels", "gaussian"), ("fitted", "held_out")):
        assert "test error" not in called(*other)


def test_values_have_the_digits_of_their_error_and_axes_enough_to_differ():
    values = pd.DataFrame([[2e-30, 2.0000812e-30, 3.1e-36, 1.0000406]], columns=VALUES)
    expected = ["2.0000000e-30", "2.0000812e-30", "3.1e-36", "1.0000406"]
    assert value_cells(values).iloc[0].tolist() == expected
    assert gap_cells(values) == ["+0.0041%"]
    assert axis_cells(pd.Series([1.00001, 1.00002, np.nan])) == ["1.00001", "1.00002", "-"]
    assert axis_cells(pd.Series(["0.316227766017", "gcv"], name="lam_rule")) == ["0.3162", "gcv"]


def test_any_table_fits_and_keeps_every_cell():
    axes = pd.DataFrame({f"axis_{k}": [f"a{k}x", f"b{k}x", "漢" * 60] for k in range(14)})
    values = pd.DataFrame(
        {f"value_{k}": [f"{k}.{row}25e-100" for row in range(3)] for k in range(9)}
    )
    text = aligned(axes, values)
    assert all(len(line) + line.count("漢") <= 80 for line in text.splitlines())
    assert all(cell in text for cell in [*values.to_numpy().flat, *axes[:2].to_numpy().flat])
