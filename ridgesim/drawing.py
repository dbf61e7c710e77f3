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
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.seeds import generator, noise, stream
from ridgesim.sampler.wide import WideSampler, is_wide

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
    """

    X: Array
    y: Array
    sigma: Array
    beta: Array
    columns_drawn: int


def draw(
    spectrum: Spectra,
    signal: Signals,
    n: int,
    tau: float | None = None,
    design: Designs = "gaussian",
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
    config = {"spectrum": spectrum, "signal": signal, "n": n, "design": design, "seed": seed}
    [case] = read_study(Node(config | {"tail": tail} | ({} if tau is None else {"tau": tau}))).cases
    if case.points > 1:
        raise InputError("draw takes one spectrum, signal, n, tau and design")
    size, sized, law = int(case.n[0]), case.spectra[0].sized(case.n[0]), case.designs[0]
    law.require(sized)
    problem = replace(Problem.of(sized, case.signals[0], sampled_noise=False), design=law)
    theory = case.estimator.predict(problem, np.array(case.n), np.zeros(1))
    every_column = case.tail == "drawn" or sized.basis is not None
    try:
        reduction, _ = matched_tail(
            Request(problem, case.estimator, case.quantities, theory, case.seed, every_column)
        )
    except Unable as error:
        raise InputError(f"n = {size} {error}") from None
    width = max(
        reduction.columns + size * len(reduction.blocks),
        0 if sized.basis is None else sized.dimension,
    )
    machine.require_memory(8 * COPIES * size * width, f"a design of {size:,} rows")

    name, sizes = stream(case.seed, sized, law, size), np.array([size])
    if is_wide(problem, size, reduction):
        drawn = WideSampler(problem, sizes, reduction).explicit(generator(name, 0), fold=False)
    else:
        drawn = NarrowSampler(problem, sizes, reduction, real_rows=True).explicit(
            generator(name, 0)
        )
    x, root, beta = drawn.x, drawn.root, drawn.beta
    if root.ndim == 1:  # The sampler has left out β's signs, and any eigenvectors.
        signs = np.where(problem.signal.roots(np.arange(1.0, reduction.columns + 1)) < 0, -1, 1)
        x[:, : len(signs)] *= signs
        beta[: len(signs)] *= signs
        if sized.basis is not None:
            x, root, beta = x @ sized.basis.T, root[:, None] * sized.basis.T, sized.basis @ beta
    [deviation] = case.tau or [case.signals[0].noise(sized)]
    y = x @ beta + deviation * noise(name, 0, size)
    sigma, real = (root**2, reduction.columns) if root.ndim == 1 else (root.T @ root, len(beta))
    return Draw(x, y, sigma, beta, real)
