"""Training error, GCV, leave-one-out and ‖β̂‖², and what it takes to add a quantity."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge, RidgeCV

import ridgesim
from ridgesim import Data, Exponential, Isotropic, LogPower, PowerDecay, PowerLaw, TopK, exact_risk
from ridgesim.sampler.seeds import generator
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import SMALL, awkward, close, same_rows, separation, write_config
from tests.oracle import dense_theory, precise_quantities, reference

MORE = {"training_error": True, "gcv": True, "loo": True, "squared_norm": True}


def assert_exact(x, sigma, beta, lams):
    signal, noise = (
        exact_risk(x, sigma, b, lams, t, **MORE) for b, t in ((beta, 0), (0 * beta, 1))
    )
    for k in {0, len(lams) - 1}:
        for name, expected in precise_quantities(x, beta, lams[k]).items():
            found = np.array([signal.more[name][k], noise.more[name][k]])
            # Where Xβ cancels to exactly zero, the square of its rounding error is left.
            assert (
                np.abs(found - expected) <= np.where(expected, 1e-7 * expected, 1e-28) + 1e-280
            ).all()


@pytest.mark.parametrize("case", reference("quantities"))
def test_reference_theory(case):
    found = ridgesim.predict(**case["call"]).iloc[0]
    close(found[list(case["expect"])], list(case["expect"].values()), 1e-8)


@pytest.mark.validation
@pytest.mark.parametrize("seed", range(2))
def test_awkward_designs_against_high_precision(seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        z, sigma, beta, lams = awkward(rng, 8)
        assert_exact(z * np.sqrt(sigma), sigma, beta, lams)


@pytest.mark.validation
@pytest.mark.parametrize("shape", [(24, 60), (24, 24), (25, 24), (30, 12)])
@pytest.mark.parametrize("spectrum", [PowerLaw(4), PowerLaw(12), Exponential(3)], ids=str)
def test_steep_spectra_against_high_precision(spectrum, shape):
    sigma = spectrum.at(np.arange(shape[1]) + 1)
    x = np.random.default_rng(0).standard_normal(shape) * np.sqrt(sigma)
    assert_exact(x, sigma, 1.0 * (np.arange(shape[1]) < 3), [0, sigma[10]])


@pytest.mark.parametrize("d", [10, 60])
def test_scikit_learn_finds_the_same(d):
    """Each is quadratic in y, so fits to Xβ and to τ times each unit vector add up to its mean."""
    rng, n, lam, tau = np.random.default_rng(0), 30, 0.02, 0.5
    sigma, beta = np.arange(1.0, d + 1) ** -1.5, np.ones(d)
    x = rng.standard_normal((n, d)) * np.sqrt(sigma)
    y = np.column_stack([x @ beta, tau * np.eye(n)])
    fitted = Ridge(n * lam, fit_intercept=False).fit(x, y)
    crossed = RidgeCV([n * lam], fit_intercept=False, store_cv_results=True).fit(x, y)
    training = np.square(y - fitted.predict(x)).sum() / n
    freedom = np.trace(fitted.predict(x)[:, 1:]) / tau
    found = exact_risk(x, sigma, beta, lam, tau, **MORE)
    close([found.training_error, found.gcv], [training, training / (1 - freedom / n) ** 2])
    close(found.loo, crossed.cv_results_.sum() / n)
    close(found.squared_norm, np.square(fitted.coef_).sum())
    close(exact_risk(x, np.diag(sigma) + 0.1, beta, lam, tau, **MORE).loo, found.loo)


ONE_HOT = np.eye(6)[np.random.default_rng(0).zipf(2, 40).clip(max=6) - 1] * [1, 2, 4, 8, 0.5, 64]
DRAWS = {
    "blocks": {"spectrum": PowerLaw(1.5), "n": [1, 12, 40]},
    "steep": {"spectrum": PowerLaw(9), "n": [3, 30], "design": "laplace"},
    "crossing d": {"spectrum": PowerLaw(1, d=12), "n": [11, 12, 13, 60]},
    "row scales": {"spectrum": PowerLaw(1, d=1e6), "n": 9, "design": "sphere"},
    "repeated rows": {"spectrum": Data(ONE_HOT), "n": [3, 15], "design": "rows"},
}


@pytest.mark.parametrize("case", DRAWS.values(), ids=DRAWS)
def test_each_simulated_value_is_that_of_really_fitting_its_draw(case):
    config = {"signal": PowerDecay(0.2), "lam": [0, 1e-3]} | MORE | case
    [job] = Sweep.open(config, None).jobs.values()
    engine, values = job.engine, job.run(range(3))
    for trial in range(3):
        design = engine.draws.sampler.explicit(generator(engine.stream, trial))
        for k, point in enumerate(engine.positions.ravel()):
            n, lam = int(engine.fused.n[point]), engine.fused.lam[point]
            x, y = design.x[:n], np.column_stack([design.x[:n] @ design.beta[0], np.eye(n)])

            def fit(rows, x=x, y=y, ridge=n * lam):
                u, s, vt = np.linalg.svd(x[rows], full_matrices=False)
                kept = s > 1e-11 * s.max(initial=0)
                return vt[kept].T * (s[kept] / (s[kept] ** 2 + ridge)) @ (u[:, kept].T @ y[rows])

            whole = fit(np.arange(n))
            left_out = np.array([y[i] - x[i] @ fit(np.arange(n) != i) for i in range(n)])
            errors = {
                "training_error": y - x @ whole,
                "loo": left_out,
                "squared_norm": whole * n**0.5,
            }
            for name, error in errors.items():
                expected = np.square(error).sum() / n
                assert values[name].at(1)[trial, k] == pytest.approx(expected, rel=1e-7, abs=1e-16)


@pytest.mark.validation
def test_leave_one_out_on_a_tall_design_is_unbiased_for_one_row_fewer(monkeypatch):
    """Least squares on n − 1 Gaussian rows has E R = τ²d/(n − d − 2), exactly."""

    def score():
        loo = ridgesim.simulate(Isotropic(d=5), [1], 20, trials=4000, loo=True).loo
        return abs(loo.mean() - (1 + 5 / 13)) / loo.sem()

    assert score() < 4
    monkeypatch.setattr("ridgesim.quantities.loo.LeaveOneOut.needs_rows", False)
    assert not score() < 12, "a triangle has no rows to leave out"


def test_a_triangle_serves_the_others():
    model, others = (PowerLaw(1, d=4), [1, 1], [30, 90], 0.05), MORE | {"loo": False}
    triangles, rows = (ridgesim.simulate(*model, trials=1500, **more) for more in (others, MORE))
    for name in ("training_error", "gcv", "squared_norm"):
        assert separation(triangles.query("n == 30")[name], rows.query("n == 30")[name]) < 4
        assert separation(triangles.query("n == 90")[name], rows.query("n == 30")[name]) > 8


def test_simulation_meets_the_theory_on_both_sides_of_the_peak():
    spectra = [PowerLaw(2), LogPower(2), PowerLaw(1, d=50)]
    table = ridgesim.simulate(spectra, TopK(10), 200, [0, 1e-3], 0.5, trials=30, **MORE)
    ratios = table.groupby(["spectrum", "lam"])[[f"{name}_ratio" for name in MORE]].mean()
    assert ratios.isna().sum().tolist() == [2, 0, 0, 0], "an interpolant has no training error"
    # Four standard errors at a spread of 0.1, and an offset of order 1/n.
    assert (ratios - 1).abs().max(axis=None) < 0.08


def test_tail_error_covers_a_quantity_that_needs_more_of_the_tail():
    def norm_error(**more):
        config = {"spectrum": PowerLaw(2), "signal": [1], "n": 20, "lam": 1.0} | more
        sweep = Sweep.open(config, None)
        [block], [job] = sweep.grid.blocks, sweep.jobs.values()
        sampler = job.engine.draws.sampler
        values, counts = sampler.reduction.blocks.points
        sigma, counts = np.append(sampler.sigma, values), np.append(np.ones(len(sampler.b)), counts)
        x, variance, _ = dense_theory(sigma, 0 * sigma, 20, 1.0, counts)
        reduced = (1 + variance) * np.sum(counts * sigma / (sigma + x) ** 2) / 20
        with_noise, without = ridgesim.predict(**config | MORE, tau=[1, 0]).squared_norm_theory
        return abs(reduced / (with_noise - without) - 1), block.columns["tail_error"][0]

    error, stated = norm_error(squared_norm=True)
    assert error <= stated + 1e-9 <= 1e-5


def test_they_go_through_shards_tables_figures_and_commands(cli):
    for shard in ("0/2", "1/2"):
        cli("run", write_config(**MORE), "--out", "out", "--shard", shard)
    assert "squared_norm" in cli("merge", "out")
    result = ridgesim.load("out")
    same_rows(result.trials, ridgesim.sweep(SMALL | MORE).trials)
    close(result.summary.gcv_mean, result.trials.gcv.to_numpy().reshape(-1, 6).mean(axis=1))
    assert set(MORE) < set(ridgesim.rates("out").quantity)
    model = ("--spectrum=power_law(alpha=2)", "--signal=top_k(k=5)", "-n", 30, "--lam=1e-3")
    printed = pd.read_csv(io.StringIO(cli("predict", *model, "--training-error", "--loo", "--csv")))
    close(printed.training_error_theory, result.summary.training_error_theory.iloc[-1])


def test_a_wrong_keyword_is_named():
    with pytest.raises(ValueError, match="did you mean 'gcv'"):
        ridgesim.predict([1], [1], 2, gvc=True)
    with pytest.raises(AttributeError, match="gcv=True"):
        _ = exact_risk([[1]], [1], [1]).gcv


@pytest.mark.validation
def test_a_new_quantity_takes_one_file():
    Path("largest.py").write_text("""if True:
        from ridgesim.model.terms import Terms
        from ridgesim.quantities.base import Quantity

        class Largest(Quantity):
            name, title = "s_max", "Largest eigenvalue"

            def measure(self, fit):
                return fit.from_decomposition(
                    lambda found, at: Terms(found.eigenvalues[:, -1:] / fit.n + 0 * at.lam)
                )
    """)
    program = """if True:
        import ridgesim, ridgesim.quantities
        ridgesim.quantities.__path__.append(".")
        config = {"spectrum": [4.0], "signal": [1], "n": 10**8, "s_max": True}
        print(round(ridgesim.sweep(config, "out").summary.s_max_median[0], 2))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "4.0\n"
