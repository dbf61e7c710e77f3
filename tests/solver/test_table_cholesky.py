"""A table's fit by its coefficients alone: right wherever it answers, and silent elsewhere."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgesim
from ridgesim import Data
from ridgesim.sampler.centred_rows import CentredRows
from ridgesim.settings.table_rows import TableDraws
from ridgesim.solver.filters import Filters
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.table_cholesky import TableCholeskyRoute
from tests.helpers import close
from tests.settings.brute_force import engine_of


def route_of(table, n, design="held_out", signal="labels"):
    config = {"spectrum": table, "signal": signal, "n": n, "design": design, "lam": 1, "tau": 0}
    engine = engine_of(config)
    rows = CentredRows(engine.draws.pool, engine.draws.choose(engine.stream, 0), None)
    return TableCholeskyRoute(rows, n)


def risk_by(route, lam):
    with np.errstate(all="ignore"):
        return route.risk(Filters.of_ridge(route.n, np.array([lam]))).signal[0, 0]


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("design", ["held_out", "rows"])
@pytest.mark.parametrize(("size", "columns", "n"), [(80, 9, 40), (80, 30, 20), (40, 90, 25)])
def test_it_equals_scikit_learn(standardize, design, size, columns, n):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((size, columns)) * np.geomspace(3, 0.1, columns) + 50
    y = np.sin(x[:, :2]) + 7
    route = route_of(Data(x, y, standardize=standardize), n, design)
    rows = route.rows.rows
    tested = route.test_rows.rows
    model = make_pipeline(StandardScaler(with_std=standardize), Ridge(n * 0.01))
    expected = model.fit(x[rows], y[rows]).predict(x[tested])

    close(risk_by(route, 0.01), np.square(expected - y[tested]).sum() / len(tested))
    close(route.predictions(Filters.of_ridge(n, np.array([0.01])))[:, 0], expected.T)


def awkward_table(rng):
    """Draw features with odd units, offsets, repeats, rare values and near dependencies."""
    size = rng.choice([12, 60])
    columns = rng.choice([3, 8, 25, 70])
    x = rng.standard_normal((size, columns))
    if rng.random() < 0.3:
        x[:, 0] = rng.random(size) < 0.1
    if rng.random() < 0.3:
        x[:, 1] = x[:, 2] + rng.choice([0, 1e-3, 1e-6]) * x[:, 1]
    if rng.random() < 0.3:
        x[size // 2 :] = x[: size // 2]
    if rng.random() < 0.2:
        x[0, -1] = 10.0 ** rng.integers(2, 6)
    y = x[:, 2] + rng.choice([0, 1e-6, 1]) * rng.standard_normal(size)
    x = (x + rng.choice([0, 1e4])) * np.geomspace(1, rng.choice([1, 1e-3, 1e8]), columns)
    return Data(x, y, standardize=rng.random() < 0.5)


def test_an_answer_on_an_awkward_table_equals_the_careful_routes():
    rng = np.random.default_rng(1)
    answers = []
    for _ in range(60):
        table = awkward_table(rng)
        n = int(rng.integers(2, table.size))
        route = route_of(table, n, rng.choice(["held_out", "rows"]).item())
        if not route.pool.features.follow_scores:
            continue
        careful = Pivoted(route.rows.training_set(n))
        for lam in (0, 1e-9, 1e-3, 1e6):
            found = risk_by(route, lam)
            answers.append(found)
            if not np.isnan(found):
                close(found, careful.risk(n * lam).signal)
    assert 0.4 < np.isfinite(answers).mean() < 0.95


@pytest.mark.parametrize("lam", [0, 0.01, [1e-3, "loo"], -1e-3], ids=str)
def test_a_curve_equals_that_by_decompositions(lam, monkeypatch):
    rng = np.random.default_rng(2)
    x = rng.standard_normal((150, 40))
    x[:, 0] = x[:, 1]  # At λ = 0 the tall fits must fall back.
    table = Data(x, x[:, 2] + rng.standard_normal(150) > 0)
    keys = {"n": [15, 60, 100], "lam": lam, "error_rate": True, "gcv": True, "trials": 2}
    found = ridgesim.simulate(table, "labels", **keys)

    monkeypatch.setattr(TableDraws, "_most_by_coefficients", lambda self, n: 0)
    expected = ridgesim.simulate(table, "labels", **keys)
    for name in ("risk", "error_rate", "gcv"):
        close(found[name], expected[name])
