"""One trial as plain arrays, for an estimator of the user's own."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ridgesim import machine
from ridgesim.arguments import Designs, Signals, Spectra
from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.engines.base import Request, Unable
from ridgesim.engines.dense import matched_tail
from ridgesim.errors import InputError
from ridgesim.model.population import Data
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.numerics.floats import Array, Indices
from ridgesim.runner.predictions import Predictions
from ridgesim.sampler.pool import Pool
from ridgesim.sampler.seeds import generator, noise, stream
from ridgesim.sampler.wide import sampler_for

COPIES = 3


@dataclass(frozen=True)
class Draw:
    """y = X·beta + τε. An estimate b has the excess risk (b − beta)ᵀΣ(b − beta).

    Attributes
    ----------
    X, y, beta
        The design, the responses and the true coefficients.
    sigma
        Σ's diagonal, or the whole matrix for a `covariance` or `data` spectrum.
    columns_drawn
        How many of X's first columns are real features. Any others stand for the tail.
    rows
        Which rows of your table or kernel were drawn, with the `rows` and `held_out` designs.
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
    n: int,
    tau: float | None = None,
    design: Designs | None = None,
    seed: int = 0,
    tail: Literal["auto", "drawn"] = "auto",
) -> Draw:
    """One trial, written out in finitely many columns even at d = ∞.

    The columns that stand for the tail keep the law of XXᵀ, XΣXᵀ and Xβ. So they serve an estimator
    that sees X only through those, as ridge and gradient descent do, and not one that looks at
    single features, as the lasso does.

    Parameters
    ----------
    spectrum, signal, n, tau, design, seed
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
    optional = {"tau": tau, "design": design}
    config = required | {key: value for key, value in optional.items() if value is not None}
    [case] = read_study(Node(config)).cases
    if case.points > 1:
        raise InputError("draw takes one spectrum, signal, n, tau and design")
    predictions = Predictions(case, case.models[0], case.designs[0], np.array(case.n))
    problem, [[deviation]] = predictions.problem, predictions.tau_at_points
    size = int(case.n[0])
    name = stream(case.seed, problem.spectrum, problem.design, size)
    if isinstance(problem.design, Rows):
        drawn = _real_rows(problem, size, name)
    elif problem.real_labels:
        raise InputError("draw takes real labels only with design: rows or held_out")
    else:
        drawn = _simulated(predictions.request(problem.design), size, name)
    added = noise(name, 0, drawn.y.size).reshape(drawn.y.T.shape).T
    return replace(drawn, y=drawn.y + deviation * added)


def _real_rows(problem: Problem, size: int, name: str) -> Draw:
    population, pool = problem.population, Pool(problem, np.array([size]))
    machine.require_memory(8 * COPIES * size * population.dimension, f"a design of {size:,} rows")
    rows, root = pool.choose(name, 0), np.sqrt(population.levels.values)
    beta = (population.least_squares[0] if problem.real_labels else pool.b) / root[:, None]
    x, sigma = population.scores[rows] * root, root**2
    if isinstance(population, Data):
        own = population.factors.root
        x, sigma, beta = population.scores[rows] @ own, own.T @ own, population.basis @ beta
    outputs = 0 if problem.outputs == 1 else slice(None)
    return Draw(x, pool.labels.T[rows, outputs], sigma, beta[:, outputs], len(beta), rows)


def _simulated(request: Request, size: int, name: str) -> Draw:
    problem, basis = request.problem, request.problem.spectrum.basis
    try:
        reduction, _ = matched_tail(
            replace(request, every_column=request.every_column or basis is not None)
        )
    except Unable as error:
        raise InputError(f"n = {size} {error}") from None
    width = reduction.columns + size * len(reduction.blocks) if basis is None else len(basis)
    machine.require_memory(8 * COPIES * size * width, f"a design of {size:,} rows")
    sampler = sampler_for(problem, np.array([size]), reduction, real_rows=True)
    x, root, beta, *_ = sampler.explicit(generator(name, 0), fold=False)
    if root.ndim == 1:  # The sampler has left out β's signs, and any eigenvectors.
        signs = np.where(problem.signal.roots(np.arange(1.0, reduction.columns + 1)) < 0, -1, 1)
        x[:, : len(signs)] *= signs
        beta[: len(signs)] *= signs
        if basis is not None:
            x, root, beta = x @ basis.T, root[:, None] * basis.T, basis @ beta
    sigma, real = (root**2, reduction.columns) if root.ndim == 1 else (root.T @ root, len(beta))
    return Draw(x, x @ beta, sigma, beta, real)
