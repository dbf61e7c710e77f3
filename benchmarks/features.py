"""Every other feature, through Python and the command line, at a usual size and ten times it."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ridgesim
from benchmarks.timing import MODEL, command, heading, row, seconds, waited


def _predict(folder, **config):
    config = MODEL | config
    options = [f"--{key}={json.dumps(value)}" for key, value in config.items() if value is not True]
    flags = ["--diagnostics"] * ("diagnostics" in config)
    return partial(ridgesim.predict, **config), partial(command, "predict", *options, *flags)


def _sizes(count):
    return {"from": 100, "to": 1e5, "count": count, "spacing": "log"}


def _optimal(folder, k):
    return _predict(folder, n=_sizes(100 * k), lam="optimal")


def _diagnostics(folder, k):
    return _predict(folder, n=_sizes(100 * k), lam=[0, 1e-4, 1e-2], diagnostics=True)


def _proportional(folder, k):
    return _predict(
        folder, n=_sizes(100 * k), spectrum={"kind": "power_law", "alpha": 1, "d_over_n": 2}
    )


def _file(kind, name, write):
    def prepare(folder, k):
        write(path := Path(folder, name), k, np.random.default_rng(0))
        return _predict(folder, spectrum={"kind": kind, "file": str(path)}, n=500, lam=1e-3)

    return prepare


def _covariance(path, k, rng):
    root = rng.standard_normal((int(600 * k**0.5),) * 2)
    np.save(path, root @ root.T)


def _features(path, k, rng):
    table = rng.standard_normal((10_000 * k, 100)) * np.geomspace(1e-4, 1e4, 100)
    pd.DataFrame(table).add_prefix("x").to_csv(path, index=False, float_format="%.8g")


def _path(folder, k):
    spectrum = {"kind": "power_law", "alpha": 2, "d": int(400 * k**0.5)}
    n = spectrum["d"] // 2
    options = ("--spectrum", json.dumps(spectrum), "-n", n, "--lam", 1e-3, "--out", folder)
    return partial(ridgesim.interpolating_path, spectrum, n, 1e-3), partial(
        command, "path", *options
    )


def _simulated(size):
    def prepare(folder, k):
        config = MODEL | {"n": [100, 200, 400]} | size(k)
        (path := Path(folder, "study.yaml")).write_text(json.dumps(config))
        return partial(ridgesim.simulate, **config), partial(command, "run", path, "--out", folder)

    return prepare


def _finished(name, function):
    def prepare(folder, k):
        spectrum = {"kind": "power_law", "alpha": {"from": 1.5, "to": 3, "count": 4 * k}}
        config = MODEL | {"spectrum": spectrum, "n": {"from": 10, "to": 60, "count": 20}}
        ridgesim.sweep(config | {"trials": 100}, folder)
        return function and partial(function, folder), name and partial(command, name, folder)

    return prepare


def _many_spectra(folder, k):
    spectrum = {"kind": "power_law", "alpha": {"from": 1.5, "to": 3, "count": 100 * k}}
    (path := Path(folder, "study.yaml")).write_text(
        json.dumps(MODEL | {"spectrum": spectrum, "n": 5, "trials": 2})
    )
    command("run", path, "--out", folder, "--shard", "0/2")
    return None, partial(command, "status", folder)


SPIKED = {"kind": "eigenvalues", "values": [1, "n^-1.25"], "multiplicities": [100, "n^1.5"]}
FEATURES = {
    "`optimal` at 100 n": _optimal,
    "Diagnostics at 300 points": _diagnostics,
    "Theory at 100 n with `d_over_n`": _proportional,
    "10⁶ eigenvalues, .npy": _file(
        "eigenvalues", "e.npy", lambda p, k, r: np.save(p, r.random(k * 10**6) ** 4)
    ),
    "10⁶ eigenvalues, .txt": _file(
        "eigenvalues", "e.txt", lambda p, k, r: np.savetxt(p, r.random(k * 10**6) ** 4)
    ),
    "Covariance, 600² entries": _file("covariance", "c.npy", _covariance),
    "Data, 10⁴ × 100, .csv": _file("data", "d.csv", _features),
    "Path, 200 × 400 entries": _path,
    "`s_min`, 10 trials to n = 400": _simulated(lambda k: {"trials": 10 * k, "s_min": True}),
    "`gcv` and `loo`, the same at 20 λ": _simulated(
        lambda k: {
            "trials": 10 * k,
            "gcv": True,
            "loo": True,
            "lam": np.geomspace(1e-7, 1, 20).tolist(),
        }
    ),
    "`precision: 0.03` to n = 400": _simulated(lambda k: {"precision": 0.03 / k**0.5}),
    "Sampled noise, 10 n to 10⁹": _simulated(
        lambda k: {"noise": "sampled", "n": _sizes(10 * k) | {"to": 1e9}}
    ),
    "Theory of a spiked formula at 100 n": lambda folder, k: _predict(
        folder, n=_sizes(100 * k), spectrum=SPIKED
    ),
    "Theory of a formula in i at 100 n": lambda folder, k: _predict(
        folder, n=_sizes(100 * k), spectrum={"kind": "formula", "sigma": "1/(i*log(i+1)^2)"}
    ),
    "Theory of flow at 30 times": lambda folder, k: _predict(
        folder, n=500, estimator={"kind": "gradient_flow", "time": _sizes(30 * k)}
    ),
    "`time: optimal` at 2 n": lambda folder, k: _predict(
        folder, n=_sizes(2 * k), estimator={"kind": "gradient_flow", "time": "optimal"}
    ),
    "`optimal_signed` at 10 n": lambda folder, k: _predict(
        folder, n=_sizes(10 * k), lam="optimal_signed"
    ),
    "`optimal` under a shift at 10 n": lambda folder, k: _predict(
        folder, n=_sizes(10 * k), lam="optimal", test_spectrum="isotropic"
    ),
    "`rates`, 4 curves": _finished("rates", ridgesim.rates),
    "`plot`, 4 curves": _finished("plot", None),
    "`merge`, 4 curves": _finished("merge", None),
    "`status`, 4 curves": _finished("status", None),
    "`status`, 100 spectra": _many_spectra,
    "`load`, 4 curves": _finished(None, ridgesim.load),
}


def features():
    heading("Start-up", "Time")
    row("`ridgesim --help`", seconds(waited(partial(command, "--help"))))
    row("`ridgesim predict`", seconds(waited(_predict(None, n=500)[1])))
    heading("Feature", "Python", "Python, 10×", "Command", "Command, 10×")
    for name, prepare in FEATURES.items():
        times = []
        for k in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                times.append(
                    [seconds(waited(call, 1)) if call else "" for call in prepare(folder, k)]
                )
        row(name, *np.transpose(times).ravel())
