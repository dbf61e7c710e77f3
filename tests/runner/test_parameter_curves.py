"""Solving every value of a parameter at once gives the rows of solving them one by one."""

import numpy as np
import pandas as pd
import pytest

from ridgesim import Eigenvalues, InputError, Isotropic, PowerLaw, SpectrumFormula, TopK, predict
from ridgesim.runner import grid

GRID = {
    "spectrum": PowerLaw(1, d=40),
    "signal": TopK(2),
    "n": [30, 10],
    "lam": [0, "0.1/n"],
    "tau": [1, 0.5],
    "parameters": {"a": [0.5, 1, 1.27, 3]},
}


@pytest.mark.parametrize(
    "changes",
    [
        {"spectrum": PowerLaw(1, d="a*n"), "signal": TopK(2, norm=1), "gcv": True},
        {"spectrum": [Isotropic(d_over_n="a"), PowerLaw(2, d="20*a")], "lam": ["a/d", 0.1]},
        {"spectrum": PowerLaw("1 + a"), "signal": TopK("2*a", power="a"), "tau": None},
        {"spectrum": SpectrumFormula("1 + 0.1*d*(i <= 1)", d="a*n")},
        {"spectrum": Eigenvalues(["d", 1], [1, "a*n"]), "tau": "1/d"},
        {"spectrum": {"kind": "ar1", "rho": "a/4", "d": "a*n"}},
        {"spectrum": Isotropic(d_over_n=2), "tau": "1/d", "parameters": None, "n": [5, 9, 7, 20]},
        {"n": "d/a"},
        {"n": "20*a", "spectrum": PowerLaw(1, d="30/a")},
        {"lam": ["a", 0.5], "tau": ["sqrt(b*d/n)", 1], "parameters": {"b": [2, 1], "a": [0.5, 0]}},
    ],
)
def test_a_curve_has_the_rows_of_its_bound_cases(changes, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(grid, "bound_cases", None)  # No case may be solved on its own.
        patch.setattr("ridgesim.runner.parameter_curves.POINTS_AT_A_TIME", 12)
        found = predict(**GRID | changes)
    monkeypatch.setattr(grid, "parameter_curves", lambda *_: [])
    expected = predict(**GRID | changes)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=1e-15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tau": "2 - a"}, "at a=3"),
        ({"lam": "1/(a - 1)^2"}, "at a=1"),
        ({"spectrum": PowerLaw("1.1 + a*(a < 1) - (a == 1.27)")}, "at a=1.27"),
        ({"spectrum": PowerLaw(1, d="2*a")}, "at a=0.5"),
    ],
)
def test_a_fault_on_a_curve_names_its_place(changes, message):
    with pytest.raises(InputError, match=message):
        predict(**GRID | changes)


def test_a_penalty_may_turn_negative_along_a_curve():
    table = predict(Isotropic(d=200), TopK(1), 20, "a", parameters={"a": [1, 0, -0.5, -1]})
    typed = predict(Isotropic(d=200), TopK(1), 20, [1, 0, -0.5, -1])
    np.testing.assert_allclose(table.risk_theory, typed.risk_theory, rtol=1e-8)
