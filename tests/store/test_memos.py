"""A kernel's theory forms no eigenvector, and a results folder saves decomposing it again."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

import ridgesim
from ridgesim.model.population import Population
from ridgesim.numerics.tridiagonal import Eigensystem
from ridgesim.store.folder import Folder
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, same_rows

pytestmark = pytest.mark.usefixtures("no_figures")

X = np.random.default_rng(0).standard_normal((60, 3))
Y = np.sin(X[:, :2])
SPECTRA = {
    "matrix": {"kind": "kernel", "matrix": rbf_kernel(X), "target": Y},
    "low rank": {"kind": "kernel", "matrix": X @ X.T, "target": Y},
    "features": {"kind": "data", "features": X, "target": Y, "kernel": "rbf", "bandwidth": [1, 2]},
}


def config_of(spectrum, **changes):
    config = {"signal": "labels", "n": [10, 30], "lambda": 0.01, "trials": 3}
    return config | {"spectrum": spectrum} | changes


@pytest.mark.parametrize("matrix", [rbf_kernel(X), X @ X.T, np.eye(60) + 1])
def test_the_labels_sizes_are_those_of_least_squares(matrix):
    kernel = ridgesim.Kernel(matrix, Y)
    norms, unexplained = kernel.label_sizes
    expected_norms, expected_unexplained = Population.label_sizes.fget(kernel)

    np.testing.assert_allclose(norms, expected_norms, atol=1e-14)
    close(unexplained, expected_unexplained, 1e-12)


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_the_theory_forms_no_eigenvector(monkeypatch, spectrum):
    simulated = ridgesim.sweep(config_of(spectrum)).summary
    monkeypatch.delattr(Eigensystem, "vectors")
    predicted = ridgesim.sweep(config_of(spectrum, trials=0)).summary
    close(predicted.risk_theory, simulated.risk_theory, 1e-13)


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_a_rerun_with_more_trials_decomposes_nothing(monkeypatch, spectrum):
    expected = ridgesim.sweep(config_of(spectrum, trials=5))
    ridgesim.sweep(config_of(spectrum), out="out")

    monkeypatch.delattr(Eigensystem, "__init__")
    same_rows(ridgesim.sweep(config_of(spectrum, trials=5), out="out").trials, expected.trials)
    assert Sweep.started_in(Folder("out")).jobs


def test_other_labels_and_damaged_files_are_worked_out_afresh():
    spectrum = SPECTRA["matrix"]
    changed = config_of(spectrum | {"target": Y**2})
    expected = ridgesim.sweep(changed).trials

    ridgesim.sweep(config_of(spectrum), out="out")
    same_rows(ridgesim.sweep(changed, out="out").trials, expected)

    files = list(Folder("out").memos.iterdir())
    assert files
    for k, path in enumerate(files):
        path.write_bytes(path.read_bytes()[: 40 * k])
    same_rows(ridgesim.sweep(changed, out="out").trials, expected)


def test_only_the_first_run_warns_of_a_long_decomposition(monkeypatch, capsys):
    monkeypatch.setattr("ridgesim.sweeps.sweep.LONG_PLANNING", 0)
    for is_first in (True, False):
        ridgesim.sweep(config_of(SPECTRA["features"]), out="out")
        assert ("Planning decomposes" in capsys.readouterr().err) == is_first


def test_planning_alone_writes_nothing():
    Sweep.open(config_of(SPECTRA["matrix"]), "out")
    assert not Folder("out").root.exists()
