"""The main Python calls. Each turns its arguments into a config, and plans it as a `Sweep`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ridgesim.api.arguments import (
    Designs,
    Estimators,
    Numbers,
    Parameters,
    PathLike,
    Signals,
    Spectra,
    switches,
)
from ridgesim.api.results import Result
from ridgesim.common.columns import FORECAST_ERROR
from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.proof.diagnostics import Diagnostics
from ridgesim.runner.execute import Results
from ridgesim.runner.resources import using_cores
from ridgesim.runner.table_memory import RETURNED_TABLES
from ridgesim.store import tables
from ridgesim.store.folder import Folder
from ridgesim.store.migration import migrated
from ridgesim.store.record import study_of
from ridgesim.sweeps.sweep import Config, Sweep, checked_cores
from ridgesim.system.progress import notice
from ridgesim.tables import build
from ridgesim.tables.csv_text import restored
from ridgesim.tables.rates import fit_rates, needed_columns

if TYPE_CHECKING:
    from distributed import Client


def predict(
    spectrum: Spectra,
    signal: Signals,
    n: Numbers,
    lam: Numbers = 0,
    tau: Numbers | None = None,
    design: Designs | None = None,
    *,
    estimator: Estimators = "ridge",
    test_spectrum: Spectra | None = None,
    random_features: Numbers | None = None,
    observed: Numbers | None = None,
    ensemble: Mapping[str, Numbers] | None = None,
    parameters: Parameters | None = None,
    noise: Literal["averaged", "sampled"] | None = None,
    diagnostics: bool | str | Sequence[str] = False,
    eta: float = Diagnostics.eta,
    order: float = Diagnostics.order,
    **quantities: bool,
) -> pd.DataFrame:
    """Predict the bias, variance and risk of ridge regression from the theory alone.

    The model is y = Xβ + τε, and the rows of X have the covariance Σ. The risk is the expected
    squared error of a prediction, less the noise τ². It is the sum of the bias and the variance.

    Parameters
    ----------
    spectrum, signal
        The eigenvalues of Σ, and the true coefficients β. Each is an object such as `PowerLaw(2)`
        or `TopK(10)`, a mapping as in a config, a plain array of numbers, or a list of these.
    n
        Sample sizes from 1, which need not be whole. With "held_out", one that leaves no row to
        test on gets a forecast, whose standard error is `risk_theory_se`.
    lam
        The λ of the penalty nλ‖b‖², so scikit-learn's `alpha` is n·lam. Give numbers, a formula
        such as "1/n", or a rule such as "optimal". 0 gives the minimum-norm fit.
    tau
        The noise's standard deviation. It defaults to 1, except that it is 0 for `Labels`, and the
        residual standard error for `Fitted`.
    design
        The distribution of z in x = Σ^(1/2)z, or a list of them. The default is "gaussian". With
        real labels it is "held_out", and on a `SphereKernel` it is "true_features".
    estimator
        What is fitted: "ridge", another estimator such as `GradientFlow(time=100)`, or a list.
    test_spectrum
        The covariance of the test inputs, if it differs from that of the training inputs.
    random_features
        The number of random features of x to fit, in place of x itself.
    observed
        The number of leading columns that the fit sees. The labels depend on all the columns.
    ensemble
        Such as {"members": 10, "subsample": 50}: the mean of 10 fits, each on its own 50 rows.
    parameters
        Names that every formula may use, with their values, such as {"gamma": [0.5, 2]}. Each is
        an axis of the grid and a column of the table.
    noise
        As for `simulate`. It changes only the predicted spread between trials.
    diagnostics
        True adds columns for the paper's other results. A group's name adds only that group.
    eta, order
        The η of equation (24) and Theorem 1's k, for the `accuracy` group.
    **quantities
        Set `training_error`, `gcv`, `loo` or `squared_norm` to True to predict it too.

    Returns
    -------
    DataFrame
        A row for each combination of the arguments' values. The predictions are `bias_theory`,
        `variance_theory` and `risk_theory`, and `lam` is the λ that was used.

    Examples
    --------
    >>> predict(Isotropic(d=200), TopK(1), n=[100, 400]).risk_theory.round(3).tolist()
    [1.5, 1.0]
    """
    plan = Sweep.of_keywords(
        spectrum=spectrum,
        signal=signal,
        n=n,
        lam=lam,
        tau=tau,
        design=design,
        estimator=estimator,
        test_spectrum=test_spectrum,
        random_features=random_features,
        observed=observed,
        ensemble=ensemble,
        parameters=parameters,
        noise=noise,
        diagnostics=diagnostics,
        eta=eta,
        order=order,
        trials=0,
        **switches(quantities, predict),
    )
    plan.mention_advice()
    return build.predictions(plan.grid)


def simulate(
    spectrum: Spectra,
    signal: Signals,
    n: Numbers,
    lam: Numbers = 0,
    tau: Numbers | None = None,
    design: Designs | None = None,
    trials: int | None = None,
    seed: int = 0,
    tail: Literal["auto", "drawn"] = "auto",
    jobs: int | None = 1,
    *,
    precision: float | None = None,
    estimator: Estimators = "ridge",
    test_spectrum: Spectra | None = None,
    random_features: Numbers | None = None,
    observed: Numbers | None = None,
    ensemble: Mapping[str, Numbers] | None = None,
    parameters: Parameters | None = None,
    noise: Literal["averaged", "sampled"] | None = None,
    engine: Literal["auto", "dense", "mean_tail", "matrix_free"] = "auto",
    **quantities: bool,
) -> pd.DataFrame:
    """Draw random training sets, and compute the exact risk of each fit.

    It writes no files. To get a row for each setting, pass its result to `summarize`.

    Parameters
    ----------
    spectrum, signal, n, lam, tau, estimator, test_spectrum, random_features, parameters
        As for `predict`, but n must be whole.
    observed, ensemble
        As for `predict`. An ensemble of infinitely many members has no trials.
    design
        The distribution of the features, as for `predict`.
    trials
        The number of training sets to draw. It is 20 unless you give this or `precision`.
    seed
        The same seed gives the same rows.
    tail
        By default a few blocks stand for all the weak features. "drawn" draws every feature, and
        needs a finite d.
    jobs
        The cores to use. None is all.
    precision
        Give each point enough trials for this relative standard error, such as 0.01.
    noise
        "averaged" computes each trial's risk exactly, as a mean over the label noise. "sampled"
        draws that noise, which lets Gaussian features reach a far larger n. The default is
        "averaged", unless λ is "gcv" or "loo" or the estimator is a regressor or a function.
    engine
        The method of simulation. By default each point gets the cheapest.
    **quantities
        Set `error_rate`, `training_error`, `gcv`, `loo`, `squared_norm` or `s_min` to True to
        measure it too.

    Returns
    -------
    DataFrame
        A row for each point and trial, with its `bias`, `variance` and `risk` beside the theory.

    Examples
    --------
    >>> trials = simulate(PowerLaw(2), TopK(10), n=100, gcv=True)
    >>> len(trials), round(float(trials.risk_ratio.mean()), 1)
    (20, 1.0)
    """
    cores = checked_cores(jobs)
    with using_cores(cores):
        plan = Sweep.of_keywords(
            spectrum=spectrum,
            signal=signal,
            n=n,
            lam=lam,
            tau=tau,
            design=design,
            trials=trials,
            seed=seed,
            tail=tail,
            precision=precision,
            estimator=estimator,
            test_spectrum=test_spectrum,
            random_features=random_features,
            observed=observed,
            ensemble=ensemble,
            parameters=parameters,
            noise=noise,
            engine=engine,
            **switches(quantities, simulate),
        )
        results = plan.in_memory(cores)
    plan.mention_advice()
    if any(np.isfinite(block.columns[FORECAST_ERROR]).any() for block in plan.grid.blocks):
        notice("An n that leaves no row to test on has no trials: predict gives its forecast.")
    return _trials_table(plan, results)


def _trials_table(plan: Sweep, results: Results) -> pd.DataFrame:
    """Join the pieces of the trials table."""
    return pa.concat_tables(build.trials(plan.grid, results)).to_pandas()


def sweep(
    config: Config,
    out: PathLike | None = None,
    jobs: int | None = None,
    client: "Client | None" = None,
) -> Result:
    """Simulate every combination of a config's values, and compare each with the theory.

    If the results folder already holds some of the work, only the rest is done.

    Parameters
    ----------
    config
        The path of a YAML file, or a mapping with the same keys.
    out
        The results folder. Without it a path's results go to results/<stem>, and a mapping's are
        not saved.
    jobs
        The cores to use. None is all.
    client
        A Dask client, to run on its workers instead.

    Returns
    -------
    Result
        Its `trials` and `summary` tables, its short `table()`, and its `verdict`.

    Examples
    --------
    >>> config = {"spectrum": PowerLaw(2), "signal": TopK(10), "n": [20, 40], "trials": 5}
    >>> sweep(config).summary.n.tolist()
    [20, 40]
    """
    if client is not None and not hasattr(client, "nthreads"):
        raise InputError(f"client must be a distributed.Client, got {client!r}")
    cores = checked_cores(jobs)
    with using_cores(cores):
        plan = Sweep.open(config, out, RETURNED_TABLES.require_room)
        if plan.saves:
            results = _resume(plan, cores, client)
            summary = plan.finish(results)
        else:
            results = plan.in_memory(cores, client)
            summary = build.summary(plan.grid, results)
    plan.mention_advice()

    # Nothing is read back from the folder, where another process may have written its own since.
    trials = _trials_table(plan, results)
    plot_keys = plan.study.plot.plain if plan.study.plot else {}
    return Result(trials, summary.to_pandas(), plot_keys, partial(replace, plan.study))


def _resume(plan: Sweep, cores: int | None, client: "Client | None") -> Results:
    """Run the work that the sweep's folder lacks, and return all of its results."""
    [units] = plan.missing()
    local_units = [] if client else units
    here = plan.place(local_units, cores, plan.table_memory(whole=True)).checked()

    plan.begin()
    plan.compute(units, client or here)
    return plan.saved_results()


def load(out: PathLike) -> Result:
    """Read the tables of a finished sweep.

    Parameters
    ----------
    out
        Its results folder.

    Examples
    --------
    >>> _ = sweep({"spectrum": PowerLaw(2), "signal": TopK(10), "n": 20}, "results/first")
    >>> len(load("results/first").trials)
    20
    """
    folder = Folder(out)
    trials, _ = tables.read(folder, folder.trials)
    summary, record = tables.read(folder, folder.summary)
    plot_keys = record["config"].get("plot", {})
    return Result(
        migrated(trials, record),
        migrated(summary, record),
        plot_keys,
        partial(study_of, record, folder),
    )


def rates(trials: pd.DataFrame | Result | PathLike, local: bool = False) -> pd.DataFrame:
    """Fit the power of n that each curve follows, as a slope on logarithmic axes.

    `mean_slope` is that of the simulated mean, and `theory_slope` that of the theory.
    `error_slope` is that of the theory's relative error, as a root mean square over the trials.

    Parameters
    ----------
    trials
        A trials table, `predict`'s table, a `Result` or a results folder.
    local
        Give the slope between each two neighbouring n, so that a crossover shows.

    Returns
    -------
    DataFrame
        A row for each curve and quantity, with 95% intervals.

    Examples
    --------
    >>> fitted = rates(simulate(PowerLaw(2), TopK(10), n=[40, 80, 160], trials=200))
    >>> round(float(fitted.set_index("quantity").error_slope["variance"]))
    -1
    """
    if isinstance(trials, str | os.PathLike):
        folder = Folder(trials)
        rows, _ = tables.read(folder, folder.trials, needed_columns)
        summary, _ = tables.read(folder, folder.summary, needed_columns)
        return fit_rates(rows, summary, local)
    if isinstance(trials, Result):
        return fit_rates(trials.trials, trials.summary, local)
    if not isinstance(trials, pd.DataFrame):
        raise InputError(f"rates takes a table, a Result or a folder, got {show(trials)}")
    if "trial" in trials:
        return fit_rates(restored(trials), None, local)
    return fit_rates(pd.DataFrame(), restored(trials), local)
