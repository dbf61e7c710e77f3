"""Points that differ only in a parameter are one curve, with a smooth theory."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from ridgesim.plots.figures import Chart
from ridgesim.plots.layout import Layout
from tests.helpers import close

GRID = {"signal": TopK(1), "n": 40, "lam": 0.1, "trials": 0, "parameters": {"g": [0.5, 1, 3]}}


def theories(changes, **keys):
    """Return what a sweep has as x, and the theory that each of its curves is drawn from."""
    result = ridgesim.sweep(GRID | changes)
    chart = Chart(result.summary, Layout(**keys), result._study())
    curves = [curve for facet in chart.facets for curve in facet.curves]
    return chart.x, [chart.theory.of(curve.rows) for curve in curves]


@pytest.mark.parametrize(
    ("changes", "x"),
    [
        ({"spectrum": Isotropic(d="g*n")}, None),
        ({"spectrum": Isotropic(d="g*n")}, "d"),
        ({"spectrum": Isotropic(d_over_n="g")}, "d_over_n"),
        ({"spectrum": Isotropic(d=60), "n": "d/g"}, None),
        ({"spectrum": Isotropic(d=60), "n": "d/g"}, "n"),
        ({"spectrum": Isotropic(d=60), "lam": "g/n"}, "lam"),
        ({"spectrum": Isotropic(d=60), "tau": "1/g"}, "tau"),
    ],
)
def test_there_is_one_smooth_curve_along_a_parameter_or_what_follows_from_it(changes, x):
    drawn_along, [theory] = theories(changes, x=x)
    assert drawn_along == (x or "g")
    assert len(theory) > 50
    assert [theory.g.min(), theory.g.max()] == [0.5, 3]


def test_each_curve_is_extended_through_values_that_need_no_rounding():
    changes = {"spectrum": Isotropic(d="g*n"), "n": [10, 14], "tau": "s"}
    parameters = {"g": [0.5, 1, 3], "s": [1, 2]}
    _, curves = theories(changes | {"parameters": parameters}, x="g", extend=5)
    assert [(*set(curve.n), *set(curve.s)) for curve in curves] == [
        (10, 1),
        (14, 1),
        (10, 2),
        (14, 2),
    ]
    for curve in curves:
        assert curve.g.max() == 5
        close(curve.g * curve.n, curve.d)
        typed = ridgesim.predict(
            Isotropic(d=curve.d.iloc[5]), TopK(1), curve.n.iloc[5], 0.1, curve.s.iloc[5]
        )
        close(curve.risk_theory.iloc[5], typed.risk_theory)


def test_a_parameter_tells_curves_along_n_apart():
    x, curves = theories({"spectrum": PowerLaw("1 + g"), "n": [10, 20, 40, 80]})
    assert x == "n"
    assert [np.unique(curve.alpha).tolist() for curve in curves] == [[1.5], [2], [4]]
    assert min(map(len, curves)) > 30
