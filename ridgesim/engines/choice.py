"""Which engine simulates which fit. It goes by operation counts, so all machines agree."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.common.values import show
from ridgesim.engines.base import Engine, PointEngine, Unable
from ridgesim.engines.dense import Dense
from ridgesim.engines.footprint import rough_seconds
from ridgesim.engines.matrix_free import MatrixFree
from ridgesim.engines.mean_tail import MeanTail
from ridgesim.engines.request import Request
from ridgesim.errors import InputError
from ridgesim.model.designs import Gaussian
from ridgesim.numerics.floats import Indices

POINT_ENGINES: dict[str, type[PointEngine]] = {
    engine.name: engine for engine in (MeanTail, MatrixFree)
}
NAMES = ("auto", Dense.name, *POINT_ENGINES)
WORTH_ADVICE = 1e9
"""A dense trial of more bytes than this may not fit, and another way is worth looking for."""
WORTH_A_SHARED_DRAW = 2
"""The dense engine's points share a draw, so its curves are smooth. It may cost this much more."""
THEORY_ALONE = "With trials: 0 the theory alone takes any n."


class Plan(NamedTuple):
    """An engine, and the `rows` of the request's fits that it simulates."""

    rows: Indices
    engine: Engine


def plan(request: Request, name: str) -> list[Plan]:
    """Plan with the engine called `name`. For "auto", the dense one takes n up to some cut."""
    every_row = np.arange(len(request.fits))
    if name in POINT_ENGINES:
        try:
            return [_at_point(POINT_ENGINES[name], request, row) for row in every_row.tolist()]
        except Unable as error:
            raise InputError(f"{name} cannot simulate {error}") from None

    plans: list[Plan] = []
    obstacle = ""
    if name == "auto" and request.is_plain_ridge.all():
        plans, obstacle = _above_cut(request)
    rest = np.setdiff1d(every_row, [rows[0] for rows, _ in plans])
    if not len(rest):
        return plans

    try:
        dense = Dense(request[rest])
    except Unable as error:
        largest = show(request.fits.n[rest].max())
        raise InputError(f"n = {largest} {error}. {_advice(request, obstacle)}") from None
    if dense.footprint.memory > WORTH_ADVICE:
        dense.advice = _advice(request, obstacle)
    return [Plan(rest, dense), *plans]


def _at_point(engine: type[PointEngine], request: Request, row: int) -> Plan:
    rows = np.array([row])
    try:
        return Plan(rows, engine(request[rows]))
    except Unable as error:
        fits = request.fits
        raise Unable(f"n = {show(fits.n[row])}, λ = {fits.lam[row]:.4g}: {error}") from None


def _above_cut(request: Request) -> tuple[list[Plan], str]:
    """Give the largest n to a point engine, one by one, for as long as the whole gets cheaper.

    Returns those plans, and what stopped any more.
    """
    problem = request.problem
    n = request.fits.n
    lam = request.fits.lam
    engine = MatrixFree if problem.sampled_noise else MeanTail

    best: list[Plan] = []
    least_seconds = rough_seconds(problem, n, lam)
    plans: list[Plan] = []
    seconds_of_plans = 0.0
    for size in np.unique(n)[::-1]:
        if rough_seconds(problem, n[n <= size], lam[n <= size]) < engine.least_saving:
            break
        rows = np.flatnonzero(n == size)
        # The smallest λ is the likeliest to be out of reach.
        for row in rows[np.argsort(lam[rows], kind="stable")].tolist():
            try:
                plans.append(_at_point(engine, request, row))
            except Unable as error:
                return best, f"The {engine.name} engine cannot take {error}."
            seconds_of_plans += WORTH_A_SHARED_DRAW * plans[-1].engine.footprint.seconds
            if seconds_of_plans >= least_seconds:
                return best, ""

        seconds = seconds_of_plans + rough_seconds(problem, n[n < size], lam[n < size])
        if seconds < least_seconds:
            best = plans.copy()
            least_seconds = seconds
    return best, ""


def _advice(request: Request, obstacle: str) -> str:
    """Say what to change, if the dense engine is too large."""
    if not request.is_plain_ridge.all():
        return f"Only plain ridge reaches any n. {THEORY_ALONE}"

    changes = [f"remove {quantity.name}" for quantity in request.quantities if quantity.optional]
    if request.every_column:
        changes.append("remove tail: drawn")
    changes = changes or _changes_for_matrix_free(request) or ["give engine: auto"]
    return f"{obstacle} For large n, {' and '.join(changes)}. {THEORY_ALONE}".lstrip()


def _changes_for_matrix_free(request: Request) -> list[str]:
    """List the changes to a config that would let the matrix-free engine take it."""
    problem = request.problem
    changes = []
    if not problem.sampled_noise:
        changes.append("add noise: sampled")
    if not problem.design.gaussian or problem.design.scales_rows:
        changes.append("use design: gaussian")

    eased = replace(problem, design=Gaussian(), sampled_noise=True)
    hardest = request[np.array([np.argmax(request.theory.df2)])]
    try:
        MatrixFree(replace(hardest, setting=request.setting.with_problem(eased)))
    except Unable:
        changes.append("raise lambda")
    return changes
