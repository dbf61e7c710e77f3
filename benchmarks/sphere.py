"""Exact means on the sphere, beside the usual way: fit one target, and test it on fresh inputs."""

import time
from functools import partial

import numpy as np
import scipy.linalg
from threadpoolctl import threadpool_limits

import ridgesim
from benchmarks.timing import heading, row, seconds

INPUTS = 20
ROWS = 1000
TEST_ROWS = 10_000
FEATURES = 2000
POWERS = [0, 1, 0.5]
LAM = 1e-3
TAU = 0.5

ROUNDS = 3
TRIALS_A_ROUND = 20
"""The methods take turns, so that all meet the same load on the machine."""
PRECISION = 0.01
TEST_BLOCK = 250
"""Testing on so many inputs at a time keeps the usual way's arrays in the processor's cache."""


def _directions(rng, count):
    points = rng.standard_normal((count, INPUTS))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _target(rng):
    """Draw a function of unit vectors whose degrees 1 and 2 have the mean squares in POWERS."""
    linear = _directions(rng, 1)[0] * np.sqrt(POWERS[1] * INPUTS)
    square = rng.standard_normal((INPUTS, INPUTS))
    square += square.T
    square -= np.trace(square) / INPUTS * np.eye(INPUTS)
    square *= np.sqrt(POWERS[2] * INPUTS * (INPUTS + 2) / 2) / np.linalg.norm(square)
    return lambda points: points @ linear + np.vecdot(points @ square, points)


def _arc_cosine(left, right):
    """Return ReLU's kernel in its closed form."""
    t = (left @ right.T).clip(-1, 1)
    return (np.sqrt(1 - t * t) + t * np.arccos(-t)) * (0.5 / np.pi)


def usual_trial(rng, features, block):
    """Return the test error of one fit, without the noise in the test labels."""
    inputs = _directions(rng, ROWS)
    target = _target(rng)
    y = target(inputs) + TAU * rng.standard_normal(ROWS)

    if features:
        weights = _directions(rng, features) * np.sqrt(INPUTS / features)
        z = np.maximum(inputs @ weights.T, 0)
        gram = z @ z.T
    else:
        gram = _arc_cosine(inputs, inputs)
    gram[np.diag_indices(ROWS)] += ROWS * LAM
    duals = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram, check_finite=False), y)

    tests = _directions(rng, TEST_ROWS)
    blocks = np.split(tests, TEST_ROWS // block)
    if features:
        coefficients = duals @ z
        predictions = [np.maximum(some @ weights.T, 0) @ coefficients for some in blocks]
    else:
        predictions = [_arc_cosine(some, inputs) @ duals for some in blocks]
    return np.mean((np.concatenate(predictions) - target(tests)) ** 2)


def _usual(block, features, seed):
    rng = np.random.default_rng(seed)
    return [usual_trial(rng, features, block) for _ in range(TRIALS_A_ROUND)]


def _ours(features, seed):
    """Return the risks from a whole call of `simulate`, so that its theory and planning count."""
    model = (ridgesim.SphereKernel("relu", INPUTS), ridgesim.Degrees(POWERS), ROWS, LAM, TAU)
    options = {"random_features": features, "trials": TRIALS_A_ROUND, "seed": seed, "jobs": 1}
    return ridgesim.simulate(*model, **options).risk


METHODS = {
    "usual": partial(_usual, TEST_ROWS),
    "usual, in blocks": partial(_usual, TEST_BLOCK),
    "ridgesim": _ours,
}


def _compare(features):
    """Return each method's least processor time for a trial, and its trials' risks."""
    times = dict.fromkeys(METHODS, np.inf)
    risks = {name: [] for name in METHODS}
    for seed in range(ROUNDS):
        for name, method in METHODS.items():
            start = time.process_time()
            risks[name].extend(method(features, seed))
            times[name] = min(times[name], (time.process_time() - start) / TRIALS_A_ROUND)
    return times, risks


def sphere():
    heading("Fit", "Method", "A trial", "Mean risk", "Spread", "Trials to 1%", "Time to 1%")
    for fit, features in (("Kernel", None), (f"{FEATURES:,} features", FEATURES)):
        with threadpool_limits(1):
            times, risks = _compare(features)
        for name, each in times.items():
            mean = np.mean(risks[name])
            spread = np.std(risks[name], ddof=1) / mean
            trials = int(np.ceil((spread / PRECISION) ** 2))
            cells = (seconds(each), f"{mean:.4f}", f"{spread:.2%}", trials, seconds(trials * each))
            row(fit, name, *cells)
