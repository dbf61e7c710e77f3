import numpy as np
import pytest

import ridgesim
from ridgesim import Covariance, Data, Eigenvalues, Isotropic, PowerLaw, Source, TopK
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, separation
from tests.oracle import dense_risk, dense_theory, precise_risk


def engine(**config):
    [job] = Sweep.open(config, None).jobs.values()
    return job.engine


def alike(found, expected):
    """Both quantities have the law of `expected`, and one a little larger would be caught."""
    variance, bias = np.transpose(expected)
    assert max(separation(found.variance, variance), separation(found.bias, bias)) < 4
    assert min(separation(found.variance, 1.2 * variance), separation(found.bias, 1.4 * bias)) > 5


@pytest.mark.validation
@pytest.mark.parametrize("design", ["gaussian", "rademacher"])
@pytest.mark.parametrize(
    "test",
    [Isotropic(), PowerLaw(0.6), PowerLaw(3), np.append(np.ones(900), 200)],
    ids=["flat", "heavy", "light", "spiked"],
)
def test_a_shift_on_the_matched_tail_against_brute_force(test, design):
    d, n, rng = 2000, 10, np.random.default_rng(1)
    i = np.arange(1.0, d + 1)
    found = ridgesim.simulate(
        PowerLaw(1.5, d=d),
        ridgesim.PowerDecay(0.6),
        n,
        1e-3,
        design=design,
        test_spectrum=test,
        trials=700,
    )
    weights = np.pad(test, (0, d - len(test))) if isinstance(test, np.ndarray) else test.at(i)
    expected = []
    for _ in range(700):
        z = rng.standard_normal((n, d))
        x = (z if design == "gaussian" else np.sign(z)) * i**-0.75
        gain = np.linalg.solve(x @ x.T + n * 1e-3 * np.eye(n), x)
        expected.append(
            [(gain**2).sum(axis=0) @ weights, (i**-0.6 - (x @ i**-0.6) @ gain) ** 2 @ weights]
        )
    assert found.tail_error.max() <= 1e-5
    assert found.columns_drawn[0] < d or isinstance(test, np.ndarray)
    alike(found, expected)


@pytest.mark.parametrize("design", ["gaussian", "laplace", "sphere", "rows"])
@pytest.mark.parametrize("n", [3, 40])
def test_a_whole_matrix_in_the_users_own_columns(design, n):
    rng = np.random.default_rng(2)
    table = rng.standard_normal((200, 5)) @ rng.standard_normal((5, 7))  # β has a part where Σ = 0.
    root, beta = rng.standard_normal((7, 7)), rng.standard_normal(7)
    test, data = root.T @ root, Data(table)
    model = {"spectrum": data, "signal": beta, "n": n, "lam": 0.1, "design": design}
    found = ridgesim.simulate(**model, test_spectrum=Covariance(test), trials=1).iloc[0]
    own = engine(**model, test_spectrum=Covariance(test))
    x = own.draws.training_sets(own.stream, 0)(n).x
    x = x @ data.basis.T if x.shape[1] == 5 else x
    close([found.variance, found.bias], dense_risk(x, test, beta, 0.1 * n / len(x)), 1e-7)
    sigma = np.cov(table.T, bias=True)
    kappa, variance, bias = dense_theory(data.levels.values, beta @ data.basis, n, 0.1)
    inverse = np.linalg.inv(sigma + kappa * np.eye(7))
    gain, u = np.trace(test @ sigma @ inverse @ inverse) / n, kappa * inverse @ beta
    close(
        [found.variance_theory, found.bias_theory],
        [(1 + variance) * gain, u @ test @ u + bias * gain],
    )


def test_listed_values_pair_up_as_they_are_typed():
    sigma, test, beta = np.array([0.1, 0, 2, 0.5]), np.array([3.0, 7, 0, 1]), [1, 2, -3, 4]
    listed, whole = (
        ridgesim.predict(sigma, beta, 2, 0.1, test_spectrum=own)
        for own in (test, Covariance(np.diag(test)))
    )
    close(listed[["variance_theory", "bias_theory"]], whole[["variance_theory", "bias_theory"]])
    levels = ridgesim.predict(
        Eigenvalues([0.1, 1], [6, 2]), TopK(3), 4, test_spectrum=Eigenvalues([2, 5], [3, 5])
    )
    close(
        levels.risk_theory,
        ridgesim.predict(
            [1] * 2 + [0.1] * 6, TopK(3), 4, test_spectrum=[5, 5, 2, 2, 2, 5, 5, 5]
        ).risk_theory,
    )


def test_no_shift_changes_nothing_and_an_isotropic_one_is_the_estimation_error():
    model = (PowerLaw(2), Source(1), [20, 200], [0, 1e-3, {"edge": -0.5}])
    close(
        ridgesim.predict(*model, test_spectrum=PowerLaw(2)).risk_theory,
        ridgesim.predict(*model).risk_theory,
    )
    flat = ridgesim.predict(*model, tau=[0, 1], test_spectrum="isotropic", squared_norm=False)
    norms = ridgesim.predict(*model, tau=[0, 1], squared_norm=True).squared_norm_theory.to_numpy()
    close(flat.variance_theory[6:], norms[6:] - norms[:6])
    with pytest.raises(ValueError, match="infinite, as βᵀAβ is"):
        ridgesim.predict(PowerLaw(2), ridgesim.PowerDecay(0.4), 9, test_spectrum="isotropic")


@pytest.mark.validation
@pytest.mark.parametrize(
    "more",
    [{"test_spectrum": PowerLaw(1)}, {"random_features": 6}, {"random_features": 25}],
    ids=str,
)
@pytest.mark.parametrize("alpha", [2, 6])
def test_each_draw_against_high_precision(alpha, more):
    own = engine(spectrum=PowerLaw(alpha), signal=TopK(3), n=10, lam=[0, 1e-4], **more)
    for trial in range(3):
        design, risk = (
            own.draws.training_sets(own.stream, trial)(10),
            own.run(range(trial, trial + 1))["risk"],
        )
        x, root, beta = design.x, design.metric.root, np.ravel(design.beta)
        if (
            design.unexplained is not None
        ):  # It is one more column, which is too small to be fitted.
            x = np.column_stack([x, 1e-60 * design.unexplained[0] / design.metric.floor**0.5])
            root, beta = np.pad(root, (0, 1)), np.append(beta, 1e60 * design.metric.floor**0.5)
            root[-1, -1] = 1e-60
        for k, lam in enumerate(own.others.lam * 10 / len(x)):
            variance, bias = precise_risk(
                x, root**2 if root.ndim == 1 else root, beta, lam or 1e-80
            )
            close(
                [risk.noise[0, k], risk.signal[0, k]],
                [variance, bias + design.metric.floor * (root.ndim == 1)],
                1e-7,
            )


@pytest.mark.validation
@pytest.mark.parametrize(
    ("d", "p", "lam"), [(1200, 6, 0), (1200, 40, 0), (1200, 14, 0.01), (20, 50, 0.01), (5, 9, 0.1)]
)
def test_random_features_against_brute_force(d, p, lam):
    n, rng, i = 14, np.random.default_rng(3), np.arange(1.0, d + 1)
    root, expected = i**-0.6, []
    for _ in range(600):
        w, x = rng.standard_normal((d, p)) / p**0.5, rng.standard_normal((n, d)) * root
        u, s, vt = np.linalg.svd(x @ w, full_matrices=False)
        gain = (w @ vt.T * (s / (s**2 + n * lam))) @ u.T
        expected.append(
            [
                np.square(root[:, None] * gain).sum(),
                np.square(root * (i**-0.3 - gain @ (x @ i**-0.3))).sum(),
            ]
        )
    found = ridgesim.simulate(
        PowerLaw(1.2, d=d), ridgesim.PowerDecay(0.3), n, lam, random_features=p, trials=600
    )
    assert found.tail_error.max() <= 1e-5
    assert found.columns_drawn[0] < 300
    alike(found, expected)


def test_random_features_follow_their_theory_on_both_sides_of_the_peak():
    trials = ridgesim.simulate(
        PowerLaw(1.5),
        Source(0.3),
        100,
        [0, 1e-3, "optimal"],
        random_features=["n/2", 200],
        trials=30,
    )
    close(
        trials.groupby(["random_features", "lam_rule"])[["variance_ratio", "bias_ratio"]].mean(),
        1,
        0.15,
    )
    assert (
        ridgesim.predict(PowerLaw(1.5), Source(0.3), 100, random_features=100).risk_theory[0]
        == np.inf
    )
    many = ridgesim.predict(PowerLaw(1.5), Source(0.3), 100, [0, 0.01], random_features=1e14)
    close(
        many.risk_theory, ridgesim.predict(PowerLaw(1.5), Source(0.3), 100, [0, 0.01]).risk_theory
    )
