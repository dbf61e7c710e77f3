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
    """Predict the variance, bias and risk from the theory alone, with their offset and spread.

    These are equations (7) to (10) of the paper. The table also holds the effective penalty λ⋆.

    Parameters
    ----------
    spectrum, signal
        Typed objects, the config's own forms, or lists of either. A bare array is eigenvalues, or
        coefficients.
    n
        Sample sizes from 1, which need not be whole. With "held_out", one that leaves no row to
        test on gets a forecast, whose standard error is `risk_theory_se`.
    lam
        The penalty is nλ‖b‖². Numbers, a formula such as "1/n", or a rule such as "optimal".
    tau
        The noise's standard deviation. It defaults to 1, or to the signal's own.
    design
        The law of z in x = Σ^(1/2)z, or a list of them. It defaults to "gaussian", or with real
        labels to "held_out", which has a theory of its own, or on a `SphereKernel` to
        "true_features".
    estimator
        Ridge, or such as `GradientFlow(time=100)`, or a list of them.
    test_spectrum
        The covariance under which risk is measured, if it is not the training one.
    random_features
        Fit ridge on so many random linear features of x.
    observed
        Fit only so many of the first columns. The responses and the risk depend on all of them.
    ensemble
        Such as {"members": 10, "subsample": 50}: the mean of 10 fits, each on its own 50 rows.
    parameters
        Names that every formula may use, with their values, such as {"gamma": [0.5, 2]}. Each is
        an axis of the grid and a column of the table.
    noise
        "sampled" gives the spreads of an estimator fitted to one noise vector.
    diagnostics
        Add the paper's other quantities: all of them, or the groups named.
    eta, order
        The η of equation (24) and Theorem 1's k, for the `accuracy` group.
    **quantities
        `training_error`, `gcv`, `loo` or `squared_norm`, set to True, adds that one's theory.

    Returns
    -------
    DataFrame
        A row for each point of the grid, which is the product of the arguments.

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
    """Draw random training sets, and compute the exact risk of each fit. Nothing is written.

    Parameters
    ----------
    spectrum, signal, n, lam, tau, estimator, test_spectrum, random_features, parameters
        As for `predict`, but n must be whole.
    observed, ensemble
        As for `predict`. An ensemble of infinitely many members has no trials.
    design
        The law of z in x = Σ^(1/2)z, or a list of them. The default is as for `predict`.
    trials
        Draws at each grid point: 20, unless this or `precision` is given.
    seed
        The same seed gives the same rows.
    tail
        "drawn" draws every coordinate, in place of matching the spectrum's tail.
    jobs
        The cores to use. None is all.
    precision
        Give each point enough trials for this relative standard error, such as 0.01.
    noise
        "sampled" draws one noise vector a trial, and gives the risk of the estimator fitted to it.
        With a Gaussian design that reaches any n. The default is "averaged", unless λ is chosen by
        "gcv" or "loo".
    engine
        Simulate every point in this way, in place of the cheapest.
    **quantities
        `error_rate`, `training_error`, `gcv`, `loo`, `squared_norm` or `s_min`, set to True, adds
        that one.

    Returns
    -------
    DataFrame
        The trials table: a row for each grid point and trial.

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
    """Run or resume a config.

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
    """Fit the powers of n at which the mean, the theory and their RMS relative gap change.

    Each is the slope of a straight line on log-log axes.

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
