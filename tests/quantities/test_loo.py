"""Leave-one-out in blocks of rows, and a search that its floor cuts short."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV

from ridgesim import Data, PowerLaw, TopK, simulate
from ridgesim.quantities import loo
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close
from tests.oracle import precise_left_out_errors


def table(rows, signal=1.0):
    """It has a column that only one late row has, which least squares then fits exactly."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 5)) * [1, 0.3, 0.1, 0.01, 0]
    x[-3, -1] = 1
    return x, signal * x.sum(axis=1) + rng.standard_normal(rows)


def test_many_blocks_of_rows_give_scikit_learns_errors():
    x, y = table(9001)
    config = {"spectrum": Data(x, y), "signal": "labels", "n": 9000, "lambda": 1e-3, "loo": True}
    [job] = Sweep.open(config | {"trials": 1}, None).jobs.values()
    rows = job.engine.draws.choose(job.engine.stream, 0)
    fitted = RidgeCV([9.0], store_cv_results=True).fit(x[rows], y[rows])

    close(job.run(range(1))["loo"].signal.item(), fitted.cv_results_.mean(), 1e-10)


@pytest.mark.parametrize("noise", ["averaged", "sampled"])
def test_the_size_of_a_block_changes_nothing(monkeypatch, noise):
    def errors():
        options = {"tau": 0.5, "noise": noise, "loo": True, "trials": 4}
        return simulate(Data(*table(60)), "labels", [4, 55], [0, 1e-14, 0.1], **options).loo

    whole = errors()
    monkeypatch.setattr("ridgesim.solver.row_blocks.BLOCK_ROWS", (3, 3))
    close(errors(), whole, 1e-12)


MODELS = {
    "strong labels": lambda: (Data(*table(400, 10)), "labels", [20, 300]),
    "weak labels": lambda: (Data(*table(400, 0.2)), "labels", [20, 300]),
    "no signal": lambda: (Data(*table(400, 0)), "labels", [20, 300]),
    "wide": lambda: (PowerLaw(2), TopK(3), [5, 30]),
}


@pytest.mark.parametrize("model", MODELS)
def test_the_floor_does_not_change_the_chosen_penalty(monkeypatch, model):
    def trials():
        return simulate(*MODELS[model](), "loo", loo=True, trials=4)

    cut_short = trials()
    monkeypatch.setattr(loo.LeaveOneOut, "rising_floor", None)
    whole = trials()

    close(cut_short.loo, whole.loo, 1e-12)
    close(cut_short.risk, whole.risk, 1e-8)


@pytest.mark.parametrize("n", [4, 59])
@pytest.mark.parametrize("others", [0, 1e-6], ids=["a row fitted exactly", "a row to refit"])
@pytest.mark.parametrize("tau", [0, 0.7])
def test_the_value_at_one_tau_is_that_of_really_leaving_each_row_out(tau, others, n):
    x, y = table(60)
    x[:, -1] += others * np.cos(np.arange(60))
    config = {"spectrum": Data(x, y), "signal": "labels", "n": n, "lambda": "loo", "tau": tau}
    [job] = Sweep.open(config | {"noise": "sampled"}, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    rows = draws.choose(stream, 0)
    x = x[rows]
    y = y[rows] + tau * draws.noise(stream, 0)[0]

    def error(row, lam):
        kept = np.arange(n) != row
        fitted = Ridge(n * lam, solver="svd").fit(x[kept], y[kept])
        return fitted.predict(x[[row]])[0] - y[row]

    lams = np.array([1e-13, 0.1])
    expected = [np.mean([error(row, lam) ** 2 for row in range(n)]) for lam in lams]
    fit = Fit(draws.solvers(stream, 0)(n), Filters.of_ridge(n, lams))
    close(loo.LeaveOneOut().measure_at(fit, tau)[0], expected, 1e-7)
    close(loo.LeaveOneOut().measure(fit).at(tau)[0], expected, 1e-7)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("unit", [1, 1e10], ids=["nearly constant", "an outlier"])
@pytest.mark.parametrize("others", [1e-10, 1e-12, 1e-14, 1e-30])
def test_a_far_value_costs_the_other_rows_no_digits(others, unit, standardize):
    x, y = table(60)
    x[:, -1] = unit * (x[:, -1] + others * np.cos(np.arange(60)))
    config = {"spectrum": Data(x, y, standardize=standardize), "signal": "labels", "n": 59}
    [job] = Sweep.open(config | {"lambda": "loo"}, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    rows = draws.choose(stream, 0)
    assert 57 in rows
    seen = x[rows] / x[rows].std(axis=0) if standardize else x[rows]

    lams = np.array([1e-16, 1e-13, 0.1])
    expected = [precise_left_out_errors(seen, y[rows], 59 * lam).mean() for lam in lams]
    fit = Fit(draws.solvers(stream, 0)(59), Filters.of_ridge(59, lams))
    close(loo.LeaveOneOut().measure(fit).at(0)[0], expected, 1e-7)


@pytest.mark.parametrize("gap", [1e-9, 1e-10])
def test_a_row_that_breaks_a_near_dependency_is_refused_where_rounding_decides_it(gap):
    x, y = table(60)
    x[:, -1] += x[:, 0] + gap * np.cos(np.arange(60))
    config = {"spectrum": Data(x, y), "signal": "labels", "n": 59, "lambda": "loo"}
    [job] = Sweep.open(config, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    rows = draws.choose(stream, 0)

    def measured(lam):
        fit = Fit(draws.solvers(stream, 0)(59), Filters.of_ridge(59, np.array([lam])))
        return loo.LeaveOneOut().measure(fit).at(0)[0]

    close(measured(1e-10), precise_left_out_errors(x[rows], y[rows], 59e-10).mean(), 1e-7)
    with pytest.raises(ValueError, match="raise λ"):
        measured(1e-13)
