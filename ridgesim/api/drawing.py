"""One trial as plain arrays, for an estimator of the user's own."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ridgesim.api.arguments import Designs, Parameters, Signals, Spectra
from ridgesim.config.binding import bound_cases
from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.engines.base import Unable
from ridgesim.engines.matching import matched_tail
from ridgesim.engines.request import Request
from ridgesim.errors import InputError
from ridgesim.model.components import components
from ridgesim.model.data import Data
from ridgesim.model.rows import Rows
from ridgesim.model.sphere import Degrees
from ridgesim.numerics.floats import Array, Indices
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.sizing import noise_levels, sized_setting, values_at
from ridgesim.sampler.pool_features import TableColumns
from ridgesim.sampler.seeds import generator, noise
from ridgesim.sampler.wide import sampler_for
from ridgesim.settings.base import Setting
from ridgesim.settings.random_signal import RandomSigns
from ridgesim.settings.real_rows import RealRows
from ridgesim.settings.table_rows import TableRows
from ridgesim.system import machine
from ridgesim.theory.model import TheoryModel

COPIES = 3
"""The design is held so many times while it is written out."""


@dataclass(frozen=True)
class Draw:
    """One training set, with y = X·beta + τε. An estimate b has the risk (b − beta)ᵀΣ(b − beta).

    Attributes
    ----------
    X, y, beta
        The features (n, columns), the labels (n,) and the true coefficients (columns,). Unless
        Σ is a matrix or a table, the columns are sorted by decreasing eigenvalue, whatever the
        order in which you listed the eigenvalues.
    sigma
        Σ's diagonal, or the whole matrix for a `covariance` or `data` spectrum.
    columns_drawn
        How many of X's first columns are real features. Any others stand for the tail.
    rows
        Which rows of your table or kernel were drawn, with the `rows` and `held_out` designs. A
        table's X and y are centred on all its rows, so fit an intercept, as `simulate` does.
    """

    X: Array
    y: Array
    sigma: Array
    beta: Array
    columns_drawn: int
    rows: Indices | None = None


def draw(
    spectrum: Spectra,
    signal: Signals,
    n: int | str,
    tau: float | str | None = None,
    design: Designs | None = None,
    seed: int = 0,
    tail: Literal["auto", "drawn"] = "auto",
    *,
    parameters: Parameters | None = None,
) -> Draw:
    """Draw one training set as plain arrays, for you to fit in any way.

    X has finitely many columns even at d = ∞, because its last columns stand for all the weak
    features. They give XXᵀ, XΣXᵀ and Xβ the right distribution, which is all that ridge and
    gradient descent need. For a method that picks single features, such as the lasso, give
    `tail="drawn"`.

    Parameters
    ----------
    spectrum, signal, n, tau, design, seed, parameters
        As for `simulate`, with one value of each.
    tail
        "drawn" makes every column a real feature, and needs a finite d.

    Examples
    --------
    >>> trial = draw(PowerLaw(2), TopK(10), n=50, tau=0.5)
    >>> import numpy as np
    >>> fitted = trial.X.T @ np.linalg.solve(trial.X @ trial.X.T, trial.y)
    >>> bool(0.05 < trial.sigma @ (fitted - trial.beta) ** 2 < 1)
    True
    """
    required = {"spectrum": spectrum, "signal": signal, "n": n, "seed": seed, "tail": tail}
    required["noise"] = "sampled"
    optional = {"tau": tau, "design": design, "parameters": parameters}
    config = required | {key: value for key, value in optional.items() if value is not None}
    [case] = read_study(Node(config)).cases
    if case.points > 1:
        raise InputError(
            "draw takes one spectrum, signal, n, tau, design and value of each parameter"
        )
    [case] = bound_cases(case)
    [model] = case.models
    [law] = case.designs
    sized, setting = sized_setting(case, model, law, case.n[0])
    if isinstance(setting, RandomSigns):
        setting = setting.inner
    size = int(case.n[0])
    stream = setting.stream(case.seed, size)

    TheoryModel.of(setting.problem).equation(np.array(case.n))  # It refuses an n that cannot be.
    if isinstance(setting, RealRows):
        drawn = _real_rows(setting, size, stream)
    elif isinstance(setting.problem.design, Rows):
        drawn = _real_rows(TableRows(setting.problem, setting.signal), size, stream)
    elif not setting.has_columns or isinstance(setting.signal, Degrees):
        raise InputError(
            "draw writes out y = X·beta, which a function on the sphere is not: "
            "give design: gaussian and another signal than degrees"
        )
    elif not setting.has_real_labels:
        predictions = Predictions.of(case, model, law, np.array(case.n))
        drawn = _simulated(predictions.request(setting.problem.design), size, stream)
    else:
        raise InputError("draw takes real labels only with design: rows or held_out")

    if setting.signal.is_random:
        drawn = _with_random_signs(drawn, setting, stream)
    [level] = noise_levels(case, model, sized)
    [deviation] = values_at(case, "tau", level, np.array(case.n))
    by_output = noise(stream, 0, drawn.y.size).reshape(drawn.y.T.shape)
    return replace(drawn, y=drawn.y + deviation * by_output.T)


def _with_random_signs(drawn: Draw, setting: Setting, stream: str) -> Draw:
    """Give β one set of random signs, and the responses to match."""
    problem = setting.problem
    if problem.spectrum.basis is None:
        beta = drawn.beta * generator(f"{stream}/signs", 0).choice([-1, 1], size=len(drawn.beta))
    else:
        inside, outside = components(setting.signal, problem.signal)
        signs = generator(f"{stream}/signs", 0).choice([-1, 1], size=len(inside))
        beta = problem.spectrum.basis @ (signs @ inside)
        if outside is not None:
            beta += signs @ outside
    return replace(drawn, y=drawn.X @ beta, beta=beta)


def _real_rows(source: RealRows, size: int, stream: str) -> Draw:
    """Draw a table's rows in its own columns, or a kernel's along its eigenvectors."""
    pool = source.pool
    population = pool.population
    machine.require_memory(8 * COPIES * size * population.dimension, f"a design of {size:,} rows")
    rows = pool.design.choose(generator(stream, 0), population.size, size)

    features = TableColumns(population) if isinstance(population, Data) else pool.features
    root = features.root
    sigma = root**2 if root.ndim == 1 else root.T @ root
    beta = features.coefficients(source.target.b).T
    y = pool.labels(rows).T
    if y.shape[1] == 1:
        y = y[:, 0]
        beta = beta[:, 0]
    return Draw(features.at(rows), y, sigma, beta, len(beta), rows)


def _simulated(request: Request, size: int, stream: str) -> Draw:
    """Write out the first trial of the dense engine, in the user's own columns and signs."""
    problem = request.problem
    basis = problem.spectrum.basis
    if basis is not None:
        request = replace(request, every_column=True)
    try:
        reduction, _ = matched_tail(request)
    except Unable as error:
        raise InputError(f"n = {size} {error}") from None

    width = reduction.columns + size * len(reduction.blocks) if basis is None else len(basis)
    machine.require_memory(8 * COPIES * size * width, f"a design of {size:,} rows")
    sampler = sampler_for(problem, np.array([size]), reduction, real_rows=True)
    data = sampler.explicit(generator(stream, 0), fold=False)
    x = data.x
    root = data.metric.root
    [beta] = data.beta
    if root.ndim == 2:
        return Draw(x, x @ beta, root.T @ root, beta, len(beta))

    # The sampler has left out β's signs, and any eigenvectors.
    b = problem.signal.roots(np.arange(1.0, reduction.columns + 1))
    negative = np.flatnonzero(b < 0)
    x[:, negative] *= -1
    beta[negative] *= -1
    if basis is None:
        return Draw(x, x @ beta, root**2, beta, reduction.columns)
    return Draw(x @ basis.T, x @ beta, (basis * root**2) @ basis.T, basis @ beta, len(basis))
