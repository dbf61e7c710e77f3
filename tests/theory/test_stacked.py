"""A curve that is solved at once, against each of its sizes by itself."""

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Eigenvalues, Isotropic, PowerDecay, PowerLaw, SignalFormula, Source, TopK
from ridgesim.runner import curves


@pytest.mark.parametrize(
    ("spectrum", "signal"),
    [
        (PowerLaw(1, d_over_n=2), TopK(3)),
        (PowerLaw(6, d="n + 1"), Source(0.7, power=2)),
        (Isotropic(d="sqrt(40*n)"), PowerDecay(0.2, norm=3)),
        (ridgesim.Staircase(3, 2, d="n^1.5"), [1, -2, 3]),
        (ridgesim.Exponential(0.01, d="3*n"), TopK(2, norm=0)),
        (ridgesim.SpectrumFormula("min(1, 30/i)", d="5*n"), SignalFormula("log(i)")),
        (PowerLaw("1 + 2/log(n)"), TopK("sqrt(n)")),
        (Eigenvalues([1, "1/n"], [5, "n^1.5"]), TopK(5)),
    ],
    ids=str,
)
def test_it_has_the_values_and_the_order_of_each_size_alone(spectrum, signal, monkeypatch):
    model = (spectrum, signal, [700, 3, 9.5, 40, 41, 20_000], [0, "1/n", 1e4], [0, "n^-0.2"])
    more = {"noise": "sampled", "gcv": True, "squared_norm": True}
    used, solve = [], curves._curve
    monkeypatch.setattr(curves, "_curve", lambda *given: used.append(1) or solve(*given))
    at_once = ridgesim.predict(*model, **more)
    monkeypatch.setattr("ridgesim.runner.grid.is_curve", lambda *_: False)
    alone = ridgesim.predict(*model, **more)
    assert len(used) == 1
    offsets = [name for name in alone if name.endswith("offset")]
    np.testing.assert_allclose(at_once[offsets], alone[offsets], rtol=1e-7, atol=1e-13)
    pd.testing.assert_frame_equal(
        *(t.drop(columns=offsets) for t in (at_once, alone)), rtol=1e-9, atol=0
    )


def test_a_list_of_n_is_refused_for_lost_digits_as_each_n_is():
    x = np.random.default_rng(0).standard_normal((200, 2))
    kernel = ridgesim.Kernel(np.exp(-np.square(x[:, None] - x).sum(axis=2) / 20))
    signal = {"kind": "formula", "beta": "(i <= 3)/n"}
    for n in (100, [100, 110]):
        with pytest.raises(ValueError, match="rounding has lost"):
            ridgesim.predict(kernel, signal, n)
