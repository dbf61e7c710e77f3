"""The main Python calls.

`spectrum`, `signal` and `design` take typed objects or the config's own forms, and `n`, `lam` and
`tau` take a number, a sequence, or any other form that a config allows. The grid is their product.
"""

import os
from typing import Any

import pandas as pd
import pyarrow as pa

from ridgesim.columns import SIMULATED
from ridgesim.errors import InputError
from ridgesim.runner.execute import Results
from ridgesim.store import tables
from ridgesim.store.folder import Folder
from ridgesim.store.tables import Result
from ridgesim.sweeps import Config, Sweep, checked_cores
from ridgesim.tables import build
from ridgesim.tables.rates import NEEDED, fit_rates
from ridgesim.theory.diagnostics import Diagnostics


def _in_memory(spectrum: Any, signal: Any, n: Any, lam: Any, tau: Any, **more: Any) -> Sweep:
    config = {"spectrum": spectrum, "signal": signal, "n": n, "lam": lam} | more
    return Sweep.open(config if tau is None else config | {"tau": tau}, None)


def _trials(plan: Sweep, results: Results) -> pd.DataFrame:
    return pa.concat_tables(build.trials(plan.grid, results)).to_pandas()


def predict(
    spectrum: Any,
    signal: Any,
    n: Any,
    lam: Any = 0,
    tau: Any = None,
    *,
    diagnostics: bool | str | list[str] = False,
    eta: float = Diagnostics.eta,
    order: float = Diagnostics.order,
) -> pd.DataFrame:
    """λ⋆ and the predicted variance, bias and risk, (7) to (10), with a row per grid point.

    n need not be whole. τ is 1 unless given, or the residual's deviation for a `fitted` signal.
    `diagnostics` adds the paper's other quantities: all of them, or the groups named.
    """
    model = (spectrum, signal, n, lam, tau)
    grid = _in_memory(*model, trials=0, diagnostics=diagnostics, eta=eta, order=order).grid
    return build.theory(grid).drop_columns(list(SIMULATED)).to_pandas()


def simulate(
    spectrum: Any,
    signal: Any,
    n: Any,
    lam: Any = 0,
    tau: Any = None,
    design: Any = "gaussian",
    trials: int = 20,
    seed: int = 0,
    tail: str = "auto",
    jobs: int | None = 1,
    *,
    s_min: bool = False,
) -> pd.DataFrame:
    """Draw designs and solve (5) on each: the trials table, on `jobs` cores. Nothing is written.

    `s_min` adds the smallest non-zero eigenvalue of XᵀX/n.
    """
    model = (spectrum, signal, n, lam, tau)
    plan = _in_memory(*model, design=design, trials=trials, seed=seed, tail=tail, s_min=s_min)
    return _trials(plan, plan.in_memory(checked_cores(jobs)))


def sweep(
    config: Config,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    client: Any = None,
) -> Result:
    """Run or resume a config, given as a path or a mapping, on `jobs` cores or a Dask `client`.

    Results go to `out`. Without it a path's go to results/<stem>, and a mapping's are not saved.
    """
    if client is not None and not hasattr(client, "nthreads"):
        raise InputError(f"client must be a distributed.Client, got {client!r}")
    cores, plan = checked_cores(jobs), Sweep.open(config, out)
    if plan.saves:
        [units] = plan.missing()
        here = plan.place([] if client else units, cores, plan.table_memory(whole=True)).checked()
        plan.begin()
        plan.compute(units, client or here)
        results = plan.saved_results()
        summary = plan.finish(results)
    else:
        results = plan.in_memory(cores, client)
        summary = build.summary(plan.grid, results)
    # Not read back from the folder, where another process may have written its own since.
    return Result(_trials(plan, results), summary.to_pandas())


def load(out: str | os.PathLike[str]) -> Result:
    """The tables of a finished folder."""
    return tables.load(Folder(out))


def rates(trials: pd.DataFrame | str | os.PathLike[str]) -> pd.DataFrame:
    """Slopes on log n of the log RMS relative error and the log mean, from a table or a folder."""
    if isinstance(trials, str | os.PathLike):
        trials = tables.read(folder := Folder(trials), folder.trials, NEEDED)[0]
    return fit_rates(trials)
