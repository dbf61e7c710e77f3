"""Along lam_equivalent, each estimator's theory is drawn finely along its own parameter."""

import numpy as np
import pytest

import ridgesim
from ridgesim import GradientDescent, GradientFlow, PowerLaw, TopK
from tests.helpers import close

MODEL = {"spectrum": PowerLaw(2, d=60), "signal": TopK(3), "n": 30, "tau": 0.5, "trials": 0}
RIDGE = {"lambda": [0.01, 0.1, 1]}


@pytest.mark.parametrize(
    ("given", "at"),
    [
        ({"kind": "gradient_flow", "time": [2, 10, 100]}, lambda x: GradientFlow(1 / x)),
        (
            {"kind": "gradient_descent", "step_size": 0.25, "steps": [4, 30, 300]},
            lambda x: GradientDescent(step_size=0.25, steps=round(4 / x)),
        ),
    ],
)
def test_each_line_is_its_own_estimator_s_theory_between_the_points(given, at):
    result = ridgesim.sweep(MODEL | {"cases": [RIDGE, {"estimator": given}]})
    panel = result.plot(x="lam_equivalent", rows="risk").axes[0]
    ridge, stopped = (line.get_xydata() for line in panel.lines if len(line.get_xdata()) > 30)

    model = (MODEL["spectrum"], MODEL["signal"], MODEL["n"])
    close(ridge[:, 1], ridgesim.predict(*model, ridge[:, 0], tau=0.5).risk_theory)
    for x, risk in stopped[::20]:
        close(risk, ridgesim.predict(*model, tau=0.5, estimator=at(x)).risk_theory[0])
    assert np.isin(result.summary.lam_equivalent, [*ridge[:, 0], *stopped[:, 0]]).all()
