import os
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim import Coefficients, Covariance, Data, Eigenvalues
from ridgesim.sampler.seeds import generator
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, same_rows, separation
from tests.oracle import dense_risk, dense_theory, precise_risk

rng = np.random.default_rng(0)
BASIS = np.linalg.qr(rng.standard_normal((6, 6)))[0]
SIGMA, BETA = np.array([1, 0.3, 0.1, 0.03, 0.01, 0.003]), rng.standard_normal(6)
MATRIX = BASIS * SIGMA @ BASIS.T
TABLE = rng.standard_normal((60, 5)) @ rng.standard_normal((5, 5)) + 7


def risks(job, trials):
    """V/τ² and B of each trial, at the job's one point."""
    risk = job.run(range(trials))["risk"]
    return np.hstack([risk.noise, risk.signal])


def test_a_covariance_has_the_theory_of_its_eigenvalues():
    found = ridgesim.predict(Covariance(matrix=MATRIX), BETA, 4, 0.01)
    close(
        found[["lam_star", "variance_theory", "bias_theory"]].iloc[0],
        dense_theory(SIGMA, BETA @ BASIS, 4, 0.01),
    )


def test_a_covariance_uses_the_symmetric_root():
    simulated = ridgesim.simulate(
        Covariance(matrix=MATRIX), BETA, 3, 0.01, design="rademacher", trials=4000
    )
    signs = np.random.default_rng(1).choice([-1.0, 1.0], (4000, 3, 6))

    def dense(root):
        return np.transpose([dense_risk(z @ root, MATRIX, BETA, 0.01) for z in signs])

    right, wrong = dense(BASIS * SIGMA**0.5 @ BASIS.T), dense((BASIS * SIGMA**0.5).T)
    assert max(separation(simulated.variance, right[0]), separation(simulated.bias, right[1])) < 4
    assert max(separation(simulated.variance, wrong[0]), separation(simulated.bias, wrong[1])) > 6


def test_rows_are_resampled_and_the_signal_is_least_squares():
    y = TABLE @ np.arange(5) + np.random.default_rng(2).standard_normal(60)
    table = pd.DataFrame(TABLE).assign(y=y, constant=0.1, twin=2 * TABLE[:, 0])
    x = table.drop(columns="y").to_numpy()
    x = x - x.mean(axis=0)
    beta = np.linalg.lstsq(x, y - y.mean(), rcond=1e-10)[0]
    spectrum = {"kind": "data", "file": table, "target": "y"}
    simulated = ridgesim.simulate(spectrum, "fitted", 4, design="rows", trials=2000)
    close(simulated.tau, (y - x @ beta).std(ddof=np.linalg.matrix_rank(x) + 1))
    picks = np.random.default_rng(3).integers(60, size=(2000, 4))
    variance, bias = np.transpose([dense_risk(x[rows], x.T @ x / 60, beta, 0) for rows in picks])
    assert separation(simulated.variance, variance * simulated.tau[0] ** 2) < 4
    assert separation(simulated.bias, bias) < 4
    assert separation(simulated.variance, variance * 2) > 6


@pytest.mark.parametrize("n", [3, 10, 100])
@pytest.mark.parametrize("spread", [1, 1e5])
def test_rare_categories_that_a_sample_misses_add_no_rank(n, spread):
    rng = np.random.default_rng(5)
    x = pd.get_dummies(rng.zipf(2, 300).clip(max=25)).to_numpy(float, copy=True)
    x[:, 1] += x[:, 0] * spread**0.5  # An ill-conditioned table leaves more noise in its scores.
    spectrum, beta = Data(features=x), rng.standard_normal(x.shape[1])
    [job] = Sweep.open(
        {"spectrum": spectrum, "signal": beta, "n": n, "design": "rows"}, None
    ).jobs.values()
    x -= x.mean(axis=0)
    for trial, found in enumerate(risks(job, 40)):
        rows = generator(job.engine.stream, trial).integers(len(x), size=n)
        expected = dense_risk(x[rows], x.T @ x / len(x), beta, 0)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("lam", [0, 1e-12])
@pytest.mark.parametrize("seed", range(20, 40))
def test_singular_samples_of_collinear_features_in_wild_units(seed, lam):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.eye(4)[rng.zipf(2, 16).clip(max=4) - 1], rng.integers(3, size=(16, 2))])
    x = (x - x.mean(axis=0)) * 2.0 ** rng.choice([-27, -20, 0, 9, 20, 27], 6)  # Exact in float64.
    beta, n = rng.standard_normal(6), int(rng.choice([1, 4, 8]))
    config = {"spectrum": Data(features=x), "signal": beta, "n": n, "design": "rows", "lam": lam}
    [job] = Sweep.open(config, None).jobs.values()
    for trial, found in enumerate(risks(job, 4)):
        rows = generator(job.engine.stream, trial).integers(16, size=n)
        expected = precise_risk(x[rows], x / 4, beta, lam)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-280)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "store",
    [lambda v: np.float32(v).item(), lambda v: float(f"{v:.8g}"), lambda v: float(f"{v:.6g}")],
)
def test_rank_ignores_the_rounding_of_widened_and_printed_numbers(seed, store):
    table = np.random.default_rng(seed).standard_normal((100, 4))
    table = np.column_stack([table, table[:, 0] + table[:, 1], np.full(100, 0.1)])
    assert Data(features=np.vectorize(store)(table)).rank == 4
    assert Covariance(matrix=np.vectorize(store)(np.cov(table.T))).rank == 4
    assert Covariance(matrix=[[1, 0.999999], [0.999999, 1]]).rank == 2


def test_wildly_different_scales_keep_every_eigenvalue():
    table = TABLE * [1e9, 1e-9, 1, 1e4, 1e-5]
    with mpmath.workdps(80):
        exact = np.vectorize(mpmath.mpf, otypes=[object])(table)
        exact -= exact.sum(axis=0) / 60
        values = sorted(map(float, mpmath.eigsy(mpmath.matrix((exact.T @ exact / 60).tolist()))[0]))
    for spectrum in (Data(features=table), Covariance(matrix=np.cov(table.T, bias=True))):
        close(spectrum.at([5, 4, 3, 2, 1]), values)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rank_ignores_round_off(dtype):
    wide = np.random.default_rng(4).standard_normal((8, 30)).astype(dtype) + dtype(100)
    matrix = np.cov(wide.T).astype(dtype)
    assert Data(features=wide).rank == Covariance(matrix=matrix).rank == 7
    assert Eigenvalues(values=np.linalg.eigvalsh(matrix)).rank == 7
    assert (
        Data(
            features=np.column_stack([TABLE, TABLE.sum(axis=1), 0 * TABLE + 0.1]).astype(dtype)
        ).rank
        == 5
    )


def test_coefficients_follow_unsorted_eigenvalues():
    order = [3, 0, 5, 1, 4, 2]
    clean = ridgesim.simulate(SIGMA, BETA, 3)
    messy = ridgesim.simulate(
        np.append(SIGMA[order], [0, -1e-17]), np.append(BETA[order], [5, 5]), 3
    )
    close(messy.risk, clean.risk)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Covariance(matrix=[[1, 0.5], [0.4, 1]]), "not symmetric: row 1, column 2"),
        (lambda: Covariance(matrix=[[1, 2], [2, 1]]), "not positive semi-definite"),
        (lambda: Covariance(matrix=[[123456789, 0, 0], [0, 1, 2], [0, 2, 1]]), "semi-definite"),
        (lambda: Covariance(matrix=[[1234567, 0], [0, -5]]), "row 2 is -5"),
        (lambda: Eigenvalues(values=[123456789, 0.5, 0.25, -0.1]), "row 4 is negative"),
        (lambda: Eigenvalues(values=np.ma.masked_equal([1, 2], 2)), "missing"),
        (lambda: Data(features=pd.DataFrame(TABLE).reset_index(names="Unnamed: 0")), "index"),
        (
            lambda: ridgesim.predict(Data(features=TABLE, target=[0.1] * 60), "fitted", 3),
            "give tau",
        ),
        (lambda: Covariance(matrix=TABLE), "must be square"),
        (lambda: Eigenvalues(values=[1, -1e-8]), "row 2 is negative"),
        (lambda: Eigenvalues(values=[0, 0]), "no eigenvalue is positive"),
        (lambda: Eigenvalues(values=[1, 2], multiplicities=[1]), "do not match"),
        (lambda: Eigenvalues(values=[1, 2], multiplicities=[1, 2.5]), "2.5 in row 2"),
        (lambda: Data(features=np.ones((4, 2))), "no feature varies"),
        (lambda: Data(features=TABLE, target=[1, 2]), "target has 2 rows"),
        (lambda: Coefficients(values=[1, np.nan]), "row 2"),
        (
            lambda: ridgesim.predict(Data(features=TABLE, target=TABLE[:, 0]), "fitted", 3),
            "give tau",
        ),
    ],
)
def test_bad_data_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def turned_inside_ties(monkeypatch, seed):
    """Make the eigensolvers return another valid basis, as another machine's would."""
    rng, svd = np.random.default_rng(seed), np.linalg.svd

    def turned(matrix, **options):
        left, values, right = svd(matrix, **options)
        for tie in np.split(np.arange(len(values)), 1 + np.flatnonzero(-np.diff(values) > 1e-10)):
            turn = np.linalg.qr(rng.standard_normal((len(tie), len(tie))))[0]
            left[:, tie], right[tie] = left[:, tie] @ turn, turn.T @ right[tie]
        return left, values, right

    monkeypatch.setattr(np.linalg, "svd", turned)


@pytest.mark.parametrize("signal", [np.sin(np.arange(300)), [1], ridgesim.TopK(k=7)], ids=str)
@pytest.mark.parametrize("kind", ["covariance", "data"])
def test_rows_do_not_depend_on_the_basis_inside_a_tie(monkeypatch, kind, signal):
    array = 0.5 * np.eye(300) + 0.5 if kind == "covariance" else np.tile(np.eye(300), (2, 1))
    model = ({"kind": kind, "file": array}, signal, 20)
    options = {"design": ["gaussian", "rademacher"], "trials": 2}
    expected = ridgesim.simulate(*model, **options)
    turned_inside_ties(monkeypatch, 1)
    same_rows(ridgesim.simulate(*model, **options), expected)


def test_a_tie_follows_the_order_of_the_columns():
    close(Covariance(matrix=np.diag([1.0, 2, 1, 2])).basis.round(12), np.eye(4)[:, [1, 3, 0, 2]])
    second = Covariance(matrix=1e-9 * np.eye(50) + 1).basis[:, 1]
    close(second, (np.eye(50)[0] - 1 / 50) / (1 - 1 / 50) ** 0.5, 1e-6)


@pytest.mark.parametrize(("rank", "d"), [(30, 100), (4, 5), (8, 10), (20, 300)])
@pytest.mark.parametrize(
    "store", [np.float64, np.float32, np.vectorize(lambda v: float(f"{v:.6g}"))]
)
def test_singular_values_of_round_off_are_not_rank(rank, d, store):
    root = np.random.default_rng(0).standard_normal((rank, d))
    matrix = (root.T @ root).astype(np.float32 if store is np.float32 else float)
    assert Eigenvalues(values=store(np.linalg.svd(matrix, compute_uv=False))).rank == rank


@pytest.mark.parametrize(
    "values",
    [
        [1, 1e-20],
        [1, 0.5, 1e-16, 2.5e-17],
        np.exp(-np.arange(60)),
        np.exp(-8.0 * np.arange(20)),
        np.exp(-9.0 * np.arange(5)),
        np.arange(1.0, 9) ** -50,
        np.append(np.ones(5), 1e-15 / 3 / np.arange(1, 100)),
    ],
    ids=lambda values: str(values[-1]),
)
def test_typed_and_smooth_spectra_keep_every_value(values):
    assert Eigenvalues(values=values).rank == len(values)


def test_rho_is_null_if_beta_has_a_part_in_the_null_space():
    for spectrum in ([2, 1, 0], Covariance(matrix=[[2, 0, 0], [0, 1, -1], [0, -1, 1]])):
        inside, outside = (ridgesim.accuracy(spectrum, b, 1, 0.1).rho[0] for b in ([1], [1, 1, 1]))
        assert inside > 0
        assert np.isnan(outside)


def test_round_off_as_solvers_really_leave_it(capsys):
    rng = np.random.default_rng(0)
    for rank in (1, 2, 30, 90):
        root = rng.standard_normal((100, rank)) / np.arange(1, rank + 1) ** 2
        x = rng.standard_normal((500, rank)) @ root.T
        for values in (np.linalg.svd(root @ root.T).S, np.linalg.svd(x).S ** 2 / 500):
            assert ridgesim.predict(values, [1], 99).d[0] == rank
            assert f"taking {100 - rank} values as zero" in capsys.readouterr().err
    assert Eigenvalues(np.append(np.ones(5), 1e-15 / np.arange(1, 9))).rank == 13
    assert Eigenvalues(np.append(np.ones(5), np.full(50, 1e-15 / 3))).rank == 55


@pytest.mark.validation
def test_a_rank_that_the_last_bits_decide_is_the_same_on_any_threads():
    program = """if True:
        import numpy as np, ridgesim
        kernel = np.exp(-np.subtract.outer(np.arange(300), np.arange(300)) ** 2 / 50)
        table = ridgesim.simulate(ridgesim.Covariance(kernel), ridgesim.TopK(5), 20, trials=1)
        print(table.d[0], table.bias[0])
    """
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"OPENBLAS_NUM_THREADS": count}
        ).split()
        for count in "12"
    )
    close(one, np.array(two, float), 1e-7)
