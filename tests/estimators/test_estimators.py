import shutil
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy.linalg import expm

import ridgesim
from ridgesim import GradientDescent, GradientFlow, Isotropic, IteratedRidge, PowerLaw, Source, TopK
from tests.helpers import ROOT, close, separation
from tests.oracle import precise_filter, reference

ESTIMATORS = [GradientFlow(300), GradientDescent(0.4, 500), IteratedRidge(3)]


@pytest.mark.parametrize("case", reference("estimators") + reference("models"))
def test_the_theory_has_the_reference_values(case):
    found = ridgesim.predict(**case["call"])
    close(found[list(case["expect"])].iloc[0], list(case["expect"].values()), 1e-8)


def fitted_by_running(estimator, x, lam):
    """The matrix that takes y to β̂."""
    (n, d), gain = x.shape, np.zeros(x.T.shape)
    hessian = x.T @ x / n + lam * np.eye(d)
    if isinstance(estimator, GradientFlow):
        system = np.block([[-hessian, x.T / n], [np.zeros((n, d + n))]])
        return expm(estimator.time * system)[:d, d:]
    for _ in range(int(estimator.steps)):
        if isinstance(estimator, GradientDescent):
            gain -= estimator.step_size * (hessian @ gain - x.T / n)
        else:
            gain = np.linalg.solve(hessian, x.T / n + lam * gain)
    return gain


@pytest.mark.parametrize("shape", [(12, 30), (30, 12), (15, 15)])
@pytest.mark.parametrize("lam", [1e-3, 0.05, -1e-5])
@pytest.mark.parametrize("estimator", [*ESTIMATORS, GradientDescent(1.1, 7)], ids=str)
def test_each_draw_agrees_with_running_the_iteration(estimator, lam, shape):
    rng, sigma = np.random.default_rng(0), 1 / np.arange(1.0, shape[1] + 1)
    x, beta = rng.standard_normal(shape) * sigma**0.5, rng.standard_normal(shape[1])
    x /= np.linalg.norm(x, 2) / (1.6 * len(x)) ** 0.5  # A step of 1.1 then overshoots.
    gain = fitted_by_running(estimator, x, lam)
    found = ridgesim.exact_risk(x, sigma, beta, lam, estimator=estimator)
    close(found.variance, sigma @ (gain**2).sum(axis=1), 1e-7)
    np.testing.assert_allclose(found.bias, sigma @ (beta - gain @ x @ beta) ** 2, 1e-7, 1e-20)


@pytest.mark.validation
@pytest.mark.parametrize("seed", range(6))
def test_steep_draws_against_high_precision(seed):
    rng = np.random.default_rng(seed)
    for _ in range(12):
        n, alpha = int(rng.integers(4, 15)), rng.choice([1, 2, 4, 6, 10])
        d = int(rng.choice([n - 3, n, n + 2, 3 * n]))
        sigma = np.arange(1.0, d + 1) ** -alpha
        x = rng.standard_normal((n, d)) * sigma**0.5
        beta = [1.0 * (sigma > 0.9), rng.standard_normal(d), sigma**0.5][rng.integers(3)]
        smallest = np.linalg.svd(x, compute_uv=False)[-1] ** 2 / n
        level, k = smallest * 10 ** rng.uniform(-2, 4), int(rng.integers(2, 9))
        steps, below = max(1, round(10 / level)), -smallest * rng.uniform(0.1, 3)
        eta, time = mpmath.mpf(0.1), mpmath.mpf(1 / level)
        for estimator, lam, psi in (
            (GradientFlow(1 / level), 0, lambda v, t=time: mpmath.exp(-t * v)),
            (GradientDescent(0.1, steps), 0, lambda v, k=steps, eta=eta: (1 - eta * v) ** k),
            (IteratedRidge(k), level, lambda v, k=k, lam=level: (lam / (v + lam)) ** k),
            ("ridge", below, lambda v, lam=below: lam / (v + lam)),
        ):
            found = ridgesim.exact_risk(x, sigma, beta, lam, estimator=estimator)
            close([found.variance, found.bias], precise_filter(x, sigma**0.5, beta, psi), 1e-7)


def marchenko_pastur(gamma, function):
    """The mean of a function of the non-zero eigenvalues of XᵀX/n at Σ = I, times their share."""
    theta = (np.arange(20_000) + 0.5) * np.pi / 20_000
    x = 1 + gamma - 2 * gamma**0.5 * np.cos(theta)
    return np.mean(function(x) * 2 * np.sin(theta) ** 2 / x)


@pytest.mark.parametrize("gamma", [0.01, 0.3, 0.9, 1, 1.1, 4])
@pytest.mark.parametrize("lam", [0, 0.02])
def test_the_theory_is_an_integral_over_the_marchenko_pastur_law(gamma, lam):
    eta = 1.9 / ((1 + gamma**0.5) ** 2 + lam)
    remaining = {
        **{GradientFlow(t): lambda y, t=t: np.exp(-t * y) for t in (1e-3, 1, 30, 200)},
        **{
            GradientDescent(eta, k): lambda y, k=k: (1 - eta * y) ** k
            for k in (1, 5, 31, 32, 33, 300)
        },
    }
    shares = {e: lambda x, f=f: (lam + x * f(x + lam)) / (x + lam) for e, f in remaining.items()}
    shares |= {
        IteratedRidge(k): lambda x, k=k: (lam / (x + lam)) ** k for k in (2, 9, 31, 50) if lam
    }
    found = ridgesim.predict(Isotropic(d=1000 * gamma), TopK(1), 1000, lam, estimator=list(shares))
    for (_, row), psi in zip(found.iterrows(), shares.values(), strict=True):
        variance = gamma * marchenko_pastur(gamma, lambda x, psi=psi: (1 - psi(x)) ** 2 / x)
        bias = marchenko_pastur(gamma, lambda x, psi=psi: psi(x) ** 2) + max(0, 1 - 1 / gamma)
        close([row.variance_theory, row.bias_theory], [variance, bias], 1e-6)


def test_the_optimal_time_is_the_best_of_several_minima():
    model = (ridgesim.Eigenvalues([1, 1e-4], [30, 30]), [1, 60], 200)
    times = np.geomspace(0.1, 1e7, 120)
    for tau in (0.3, 2.5):
        along = ridgesim.predict(
            *model, tau=tau, estimator={"kind": "gradient_flow", "time": times}
        )
        best = ridgesim.predict(*model, tau=tau, estimator=GradientFlow("optimal")).iloc[0]
        risk = along.risk_theory.to_numpy()
        assert ((risk[1:-1] < risk[:-2]) & (risk[1:-1] < risk[2:])).sum() == 2
        assert 0.99 * risk.min() < best.risk_theory <= risk.min()
        assert (best.time > 100) == (tau < 1)
    assert ridgesim.predict(*model, tau=0, estimator=GradientFlow("optimal")).time[0] == np.inf


def test_a_step_that_diverges_is_reported():
    with pytest.raises(ValueError, match=r"estimator.*diverges.*must be below 0\.343"):
        ridgesim.predict(Isotropic(d=200), TopK(1), 100, estimator=GradientDescent(0.4, 9))
    with pytest.raises(ridgesim.RunError, match="diverges: this draw's"):
        ridgesim.simulate(PowerLaw(2), TopK(1), 5, estimator=GradientDescent(0.8, 9), trials=200)


@pytest.mark.validation
@pytest.mark.parametrize("noise", ["averaged", "sampled"])
def test_the_matched_tail_cannot_be_told_from_drawing_every_column(noise):
    model = (PowerLaw(1.2, d=1500), Source(0.3), 12, 2e-3)
    options = {"estimator": ESTIMATORS, "noise": noise, "trials": 500}
    matched = ridgesim.simulate(*model, **options)
    drawn = ridgesim.simulate(*model, **options, tail="drawn", seed=1)
    cut_off = ridgesim.simulate(PowerLaw(1.2, d=100), *model[1:], **options, seed=2)
    assert matched.columns_drawn.max() < 200
    assert 0 < matched.tail_error.min() <= matched.tail_error.max() <= 1e-5
    for label, own in matched.groupby("estimator"):
        right, wrong = (table[table.estimator == label] for table in (drawn, cut_off))
        assert max(separation(own[name], right[name]) for name in ("variance", "bias", "risk")) < 4
        assert separation(own.variance, wrong.variance) > 6


@pytest.mark.validation
@pytest.mark.parametrize(
    "design",
    [
        k
        for k in ridgesim.Design.kinds().values()
        if k.built_in() and not issubclass(k, ridgesim.Rows | ridgesim.TrueFeatures)
    ],
)
def test_each_design_and_noise_is_near_the_theory(design):
    design = design(dof=200) if "dof" in design.model_fields else design()
    for noise in ("averaged", "sampled"):
        trials = ridgesim.simulate(
            PowerLaw(1.5, d=300),
            Source(0.2),
            50,
            0.01,
            design=design,
            estimator=ESTIMATORS,
            noise=noise,
            trials=40,
        )
        close(trials.groupby("estimator").risk_ratio.mean(), 1, 0.2)


def test_one_decomposition_serves_every_point(monkeypatch):
    calls, eigh = [], ridgesim.numerics.linalg.eigh
    monkeypatch.setattr("ridgesim.numerics.linalg.eigh", lambda m: calls.append(len(m)) or eigh(m))
    ridgesim.simulate(
        PowerLaw(2), TopK(3), [20, 30], [0, 0.1], estimator=["ridge", *ESTIMATORS], trials=3
    )
    assert sum(calls) == 2 * 3


def test_a_new_estimator_takes_one_file():
    """The package is copied, as the file must stand beside the others."""
    shutil.copytree(ROOT / "ridgesim", "ridgesim")
    Path("ridgesim/estimators/twicing.py").write_text("""if True:
        import numpy as np
        from ridgesim.estimators.base import Estimator, Filter, Mixture

        class Twicing(Estimator):
            kind = "twicing"  # Twice ridge at λ, less ridge at 2λ.

            def filter(self, x, lam):
                once, twice = 1 / (x + lam), 1 / (x + 2 * lam)
                return Filter(2 * once - twice, 2 * lam**2 * once * twice)

            def mixture(self, lam, support):
                return Mixture(np.array([lam, 2 * lam], complex), np.array([1, -0.5], complex))
    """)
    program = """if True:
        import ridgesim as r
        table = r.simulate(r.PowerLaw(2), r.Source(0.3), 100, 0.01, estimator=["twicing", "ridge"])
        print(*table.groupby("estimator")[["variance_ratio", "variance"]].mean().to_numpy().ravel())
    """
    _, ridge, ratio, twicing = map(
        float, subprocess.check_output([sys.executable, "-c", program]).split()
    )
    close(ratio, 1, 0.05)
    assert twicing > 1.3 * ridge
