"""Whole runs on the sphere: beside the theory, beside the usual experiment, and from a config."""

import tracemalloc

import numpy as np
import pytest

import ridgesim
from ridgesim import Degrees, SphereKernel
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, same_rows, write_config

RELU = SphereKernel("relu", 12)
TARGET = Degrees([0.2, 1, 0.5, 0.3])
BOTH = ["true_features", "gaussian"]
QUANTITIES = {"training_error": True, "gcv": True, "loo": True}


def errors_apart(a, b):
    return abs(a.mean() - b.mean()) / np.hypot(a.std() / len(a) ** 0.5, b.std() / len(b) ** 0.5)


def usual_trial(rng, n, features, lam, tau, inputs=5):
    """Fit tanh features to an explicit target of degrees 1 and 2, and test on fresh inputs."""

    def on_sphere(count):
        points = rng.standard_normal((count, inputs))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    linear = rng.standard_normal(inputs)
    a, b = np.linalg.qr(rng.standard_normal((inputs, 2))).Q.T
    weights = on_sphere(features)
    points = on_sphere(n + 500)
    y = points @ linear + np.sqrt(0.25 * inputs * (inputs + 2)) * (points @ a) * (points @ b)
    z = np.tanh(inputs**0.5 * points @ weights.T) / features**0.5
    labels = y[:n] + tau * rng.standard_normal(n)
    fit = np.linalg.solve(z[:n].T @ z[:n] + n * lam * np.eye(features), z[:n].T @ labels)
    return np.mean((z[n:] @ fit - y[n:]) ** 2)


@pytest.mark.validation
@pytest.mark.parametrize("noise", ["averaged", "sampled"])
def test_the_mean_is_that_of_explicit_targets_and_fresh_inputs(noise):
    rng = np.random.default_rng(0)
    usual = np.array([usual_trial(rng, 25, 12, 0.01, 0.5) for _ in range(1500)])
    signals = [Degrees([0, 1, 0.25]), Degrees([0, 1, 0.15])]
    options = {"random_features": 12, "noise": noise, "trials": 250}
    trials = ridgesim.simulate(SphereKernel("tanh(t)", 5), signals, 25, 0.01, 0.5, **options)
    right, wrong = (trials.risk[trials.signal == signal.label] for signal in signals)
    assert errors_apart(usual, right) < 3.5
    assert errors_apart(usual, wrong) > 6


@pytest.mark.validation
@pytest.mark.parametrize(
    "options",
    [
        QUANTITIES | {"squared_norm": True},
        QUANTITIES | {"random_features": [40, 200]},
        {"estimator": ridgesim.GradientFlow(100), "training_error": True},
        {"ensemble": {"members": 3, "subsample": 50}, "gcv": True, "training_error": True},
        {"ensemble": {"members": 3, "subsample": [50, 90]}, "random_features": 25},
        {"lam": ["optimal", -2e-5]},
        {"spectrum": SphereKernel("t + t^2", 6), "random_features": 15},
    ],
)
def test_true_features_and_their_twin_follow_the_theory(options):
    call = {"spectrum": RELU, "signal": TARGET, "n": 90, "lam": 3e-3, "tau": 0.5} | options
    summary = ridgesim.summarize(ridgesim.simulate(**call, design=BOTH, trials=30))
    assert set(summary.design) == set(BOTH)
    for name in ["bias", "variance", *(key for key, value in options.items() if value is True)]:
        gap = (summary[f"{name}_mean"] - summary[f"{name}_theory"]).abs()
        error = summary[f"{name}_se"].fillna(0)  # A negative λ has none.
        assert (gap < 0.04 * summary[f"{name}_theory"] + 3.5 * error).all(), name


@pytest.mark.parametrize("features", [None, 50])
def test_a_tuned_penalty_is_the_best_on_its_own_draw(features):
    lam = ["oracle", "gcv", "loo", *np.geomspace(1e-5, 1, 12)]
    options = {"random_features": features, "gcv": True, "loo": True, "trials": 2}
    trials = ridgesim.simulate(RELU, TARGET, 40, lam, 0.5, **options)
    for rule, criterion in (("oracle", "risk"), ("gcv", "gcv"), ("loo", "loo")):
        least = trials.groupby("trial")[criterion].min()
        close(trials.loc[trials.lam_rule == rule, criterion], least, 1e-6)


def test_sampling_the_noise_and_the_target_keeps_the_mean():
    call = (RELU, TARGET, 15, 1e-2, 0.5)
    for features in (None, 20):
        averaged = ridgesim.simulate(*call, random_features=features, trials=100).risk
        sampled = ridgesim.simulate(
            *call, random_features=features, noise="sampled", trials=300
        ).risk
        assert errors_apart(averaged, sampled) < 3.5
        assert errors_apart(1.15 * averaged, sampled) > 5


@pytest.mark.validation
def test_a_config_runs_in_shards_and_beside_other_spectra(cli):
    spectrum = {"kind": "sphere_kernel", "activation": ["relu", "tanh(t)"], "inputs": 20}
    signal = {"kind": "degrees", "powers": [0, 1, 0.5]}
    config = {"spectrum": spectrum, "signal": signal, "n": [10, 30], "lambda": 1e-3, "trials": 4}
    cases = [{"design": BOTH}, {"random_features": 20, "noise": "sampled"}]
    path = write_config(config, cases=cases)
    for shard in range(2):
        cli("run", path, "--shard", f"{shard}/2")
    cli("merge", "results/study")
    same_rows(ridgesim.load("results/study").trials, ridgesim.sweep(path, "whole").trials)

    mixed = ridgesim.predict([RELU, ridgesim.PowerLaw(2)], ridgesim.TopK(2), 10)
    assert mixed.design.tolist() == BOTH


def test_the_command_line_predicts(cli):
    expected = ridgesim.predict(RELU, Degrees([0, 1, 0.5]), 40, 1e-3).risk_theory[0]
    spectrum = "sphere_kernel(activation=max(t, 0), inputs=12)"
    options = ["--spectrum", spectrum, "--signal", "degrees(powers=[0, 1, 0.5])"]
    assert f"{expected:.7g}"[:5] in cli("predict", *options, "-n", 40, "--lam", 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": [0, 1e-3, 1e-2], "loo": True},
        {"random_features": 500},
        {"random_features": 60, "lam": [0, 1e-3, 1e-2], "noise": "sampled"},
        {"random_features": 100, "ensemble": {"members": 4, "subsample": 200}},
    ],
)
def test_the_memory_estimate_covers_a_trial(options):
    config = {"spectrum": SphereKernel("relu", 20), "signal": TARGET, "n": 400, "trials": 1}
    [job] = Sweep.open(config | options, None).jobs.values()
    job.engine.run(range(1))  # The first trial also makes the tables of the series.
    tracemalloc.start()
    job.engine.run(range(1))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < job.engine.footprint.memory < 4 * peak
