"""Which engine simulates which point. It goes by operation counts, so all machines agree."""

from dataclasses import replace

import numpy as np

from ridgesim.engines.base import Engine, PointEngine, Request, Unable
from ridgesim.engines.dense import Dense, rough_seconds
from ridgesim.engines.general import General
from ridgesim.engines.matrix_free import MatrixFree
from ridgesim.engines.mean_tail import MeanTail
from ridgesim.errors import InputError
from ridgesim.model.designs import Gaussian
from ridgesim.numerics.floats import Indices
from ridgesim.values import show

POINT_ENGINES: dict[str, type[PointEngine]] = {
    engine.name: engine for engine in (MeanTail, MatrixFree)
}
NAMES = ("auto", Dense.name, *POINT_ENGINES)
WORTH_ADVICE = 1e9
"""A dense trial of more bytes than this may not fit, and another way is worth looking for."""
WORTH_A_SHARED_DRAW = 2
"""The dense engine's points share a draw, so its curves are smooth. It may cost this much more."""

Plans = list[tuple[Indices, Engine]]
"""Each engine, with the points of the request that are its own."""


def plan(request: Request, name: str) -> Plans:
    """With the engine called `name`. For "auto", the dense engine takes every n up to some cut."""
    n, every = request.theory.n, np.arange(len(request.theory.n))
    if request.estimators is not None:
        try:
            return [(every, General(request))]
        except Unable as error:
            raise InputError(f"n = {show(n.max())} {error}. {General.advice}") from None
    if name in POINT_ENGINES:
        try:
            return [_at_point(POINT_ENGINES[name], request, k) for k in every.tolist()]
        except Unable as error:
            raise InputError(f"{name} cannot simulate {error}") from None
    plans, obstacle = _above_cut(request) if name == "auto" else ([], "")
    if len(rest := np.setdiff1d(every, [points[0] for points, _ in plans])):
        try:
            dense = Dense(replace(request, theory=request.theory[rest]))
        except Unable as error:
            raise InputError(
                f"n = {show(n[rest].max())} {error}. {_advice(request, obstacle)}"
            ) from None
        if dense.footprint.memory > WORTH_ADVICE:
            dense.advice = _advice(request, obstacle)
        plans.insert(0, (rest, dense))
    return plans


def _at_point(engine: type[PointEngine], request: Request, k: int) -> tuple[Indices, Engine]:
    points = np.array([k])
    point = request.theory[points]
    try:
        return points, engine(replace(request, theory=point))
    except Unable as error:
        raise Unable(f"n = {show(point.n[0])}, λ = {point.lam[0]:.4g}: {error}") from None


def _above_cut(request: Request) -> tuple[Plans, str]:
    """The plans for the largest n that make the whole cheapest, and what stopped any more."""
    n, lam = request.theory.n, request.theory.lam
    engine = MatrixFree if request.problem.sampled_noise else MeanTail
    least = rough_seconds(request.problem, n, lam)
    best: Plans = []
    plans: Plans = []
    seconds = 0.0
    for size in np.unique(n)[::-1]:
        if rough_seconds(request.problem, n[n <= size], lam[n <= size]) < engine.least_saving:
            break
        # The smallest λ is the likeliest to be out of reach.
        for k in sorted(np.flatnonzero(n == size).tolist(), key=lam.__getitem__):
            try:
                plans.append(_at_point(engine, request, k))
            except Unable as error:
                return best, f"The {engine.name} engine cannot take {error}."
            if (seconds := seconds + WORTH_A_SHARED_DRAW * plans[-1][1].footprint.seconds) >= least:
                return best, ""
        total = seconds + rough_seconds(request.problem, n[n < size], lam[n < size])
        if total < least:
            best, least = plans.copy(), total
    return best, ""


def _advice(request: Request, obstacle: str) -> str:
    """What to change, if the dense engine is too large."""
    problem, design = request.problem, request.problem.design
    changes = [f"remove {quantity.name}" for quantity in request.quantities if quantity.optional]
    changes += ["remove tail: drawn"] * request.every_column
    if not changes:
        changes += ["add noise: sampled"] * (not problem.sampled_noise)
        changes += ["use design: gaussian"] * (not design.gaussian or design.scales_rows)
        point = request.theory[np.array([np.argmax(request.theory.df2)])]
        eased = replace(problem, design=Gaussian(), sampled_noise=True)
        try:
            MatrixFree(replace(request, problem=eased, theory=point))
        except Unable:
            changes.append("raise lambda")
    remedy = f"For large n, {' and '.join(changes or ['give engine: auto'])}"
    return f"{obstacle} {remedy}. With trials: 0 the theory alone takes any n.".lstrip()
