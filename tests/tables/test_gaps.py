"""A run that prints only some points prints the one that its verdict calls worst."""

import numpy as np
import pytest

import ridgesim
from ridgesim import Data, PowerLaw, TopK
from ridgesim.cli.closing import closing_table
from ridgesim.cli.real_labels import errors_on_labels
from ridgesim.tables.verdict import verdict

X = np.random.default_rng(0).normal(size=(60, 4))
SIMULATED = {"spectrum": PowerLaw(2, d=50), "signal": TopK(3)}
LABELS = {"spectrum": Data(X, X[:, 0] ** 3), "signal": "labels"}


@pytest.mark.parametrize(
    ("model", "sizes", "penalties", "ending"),
    [
        (SIMULATED, 1, 50, closing_table),
        (SIMULATED, 2, 25, closing_table),
        (SIMULATED, 8, 8, closing_table),
        (LABELS, 5, 10, errors_on_labels),
    ],
)
def test_the_worst_point_is_printed_wherever_it_is(model, sizes, penalties, ending):
    grid = {"n": list(range(20, 20 + sizes)), "lambda": np.geomspace(0.01, 1, penalties).tolist()}
    summary = ridgesim.sweep(model | grid | {"trials": 3}).summary
    for row in (1, 17, 43):
        spoilt = summary.copy()
        spoilt.loc[row, "risk_mean"] = 9 * spoilt.risk_theory[row]
        assert "at worst 800" in verdict(spoilt)
        assert "+800.0%" in ending(spoilt)
