"""One fitted ridge estimator from products with Z and Zᵀ alone.

Take any x > 0, and let p = σ/(σ + x), w = (1 − p)·b and c = 1 − λ/x. With Z and ε divided by √n,
the normal equations for the error m = Σ^(1/2)(β − β̂) are the fixed point of

    m ← w + p∘(m − Zᵀr)        r ← Z·m + τε + c·r

where the second line uses the new m. With x = λ⋆ the map shrinks by √(df₂/n) a step. So the theory
only preconditions: the fixed point is the same for every x, and the residual vouches for it.
Plain iteration stalls on some draws, so GMRES is run on the same map.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ridgesim.errors import RunError
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array

ACCURACY = 1e-7
"""Of ‖m‖², relatively."""
LEAST_RESIDUAL = 1e-14
"""Rounding leaves this much, relative to the right-hand side."""
PATIENCE = 10
"""A solve that takes so many times its expected steps has failed."""


class Matrix(Protocol):
    """Z/√n, whose `known` rows are all that matter for the vectors that it has been shown."""

    @property
    def known(self) -> Array: ...

    def reveal(self, vectors: Array) -> None: ...


class Preconditioner(NamedTuple):
    """p for the `singles`, and for the `blocks` whose coordinates follow in turn; c; √(df₂/n)."""

    singles: Array
    blocks: Array
    memory: float
    contraction: float

    def p(self, width: int) -> Array:
        return np.append(self.singles, np.resize(self.blocks, width - len(self.singles)))


def tolerance(contraction: float) -> float:
    """The relative residual that gives ACCURACY: the error is up to it over 1 − contraction."""
    return ACCURACY * (1 - contraction) / 2


def expected_steps(contraction: float) -> int:
    return math.ceil(math.log(tolerance(contraction)) / math.log(contraction)) + 2


def solve(matrix: Matrix, preconditioner: Preconditioner, w: Array, noise: Array) -> Array:
    """m for each of several problems on each matrix of a stack: (trials, problems, coordinates).

    `w` and `noise` = τε/√n have those first two axes too.
    """
    gmres = _Gmres(matrix, preconditioner, w, noise)
    for _ in range(PATIENCE * expected_steps(preconditioner.contraction)):
        if not gmres.active.any():
            width = matrix.known.shape[2]
            found = [_padded(m, width) for _, m in sorted(gmres.solutions.items())]
            return np.reshape(found, (*w.shape[:2], width))
        gmres.step()
    raise RunError("the matrix-free solve did not converge: give engine: dense")


def _padded(vectors: Array, width: int) -> Array:
    result = np.zeros((*vectors.shape[:-1], width))
    result[..., : vectors.shape[-1]] = vectors
    return result


class _Gmres:
    """GMRES for (I − M)x = x₀, where x = (m, contraction·r) and M is the map's linear part.

    That scale gives an error in r the weight of its effect on m. The problems advance together,
    and each stops at its own step, so none depends on what else is in the stack.
    """

    def __init__(
        self, matrix: Matrix, preconditioner: Preconditioner, w: Array, noise: Array
    ) -> None:
        self.matrix, self.preconditioner, self.w, self.noise = matrix, preconditioner, w, noise
        self.scale, self.tolerance = (
            preconditioner.contraction,
            tolerance(preconditioner.contraction),
        )
        self.size, shape = 0, w.shape[:2]
        self.basis = [np.zeros((*shape, 0, 0)), np.zeros((*shape, 0, 0))]
        """The m and r parts of Arnoldi's vectors."""
        self.hessenberg: list[Array] = []
        """The columns of I − M in that basis."""
        self.left_null = np.ones((*shape, 1))
        """It is orthogonal to those columns, and the least residual is 1 over its norm."""
        self.active, self.target = np.full(shape, True), np.full(shape, self.tolerance)
        self.solutions: dict[tuple[int, int], Array] = {}
        start = [w, self._response(w, self.scale * noise)]
        self.start_norm = _norm(start)
        self._extend(start, self.start_norm)

    def _response(self, m: Array, added: Array) -> Array:
        self.matrix.reveal(m)
        known = self.matrix.known
        return self.scale * linalg.each_times(m, known[:, :, : m.shape[2]].mT) + _padded(
            added, known.shape[1]
        )

    def _extend(self, vector: list[Array], norm: Array) -> None:
        factor = (self.active / np.where(norm > 0, norm, np.inf))[:, :, None]
        self.latest = [part * factor for part in vector]
        for k, part in enumerate(self.latest):
            rows, width = self.basis[k].shape[2:]
            if self.size >= rows or part.shape[2] > width:
                grown = np.zeros((*part.shape[:2], 2 * self.size + 8, 2 * part.shape[2] + 64))
                grown[:, :, : self.size, :width] = self.basis[k][:, :, : self.size]
                self.basis[k] = grown
            self.basis[k][:, :, self.size, : part.shape[2]] = part
        self.size += 1

    def step(self) -> None:
        (m, r), known = self.latest, self.matrix.known
        width = known.shape[2]
        m = self.preconditioner.p(width) * (
            _padded(m, width) - linalg.each_times(r / self.scale, known)
        )
        image = [m, self._response(m, self.preconditioner.memory * r)]
        before, overlaps = _norm(image), self._orthogonalise(image)
        if ((norm := _norm(image)) < before / 2).any():  # Much has cancelled, so do it again.
            overlaps += self._orthogonalise(image)
            norm = _norm(image)
        column = -np.concatenate([overlaps, norm[:, :, None]], axis=2)
        column[:, :, -2] += 1
        self.hessenberg.append(column)
        last = linalg.row_dots(self.left_null, column[:, :, :-1]) / np.maximum(
            norm, LEAST_RESIDUAL**2
        )
        self.left_null = np.concatenate([self.left_null, (last * self.active)[:, :, None]], axis=2)
        residual = linalg.row_dots(self.left_null, self.left_null) ** -0.5
        for trial, problem in np.argwhere(self.active & (residual < self.target)).tolist():
            self._try_to_finish(trial, problem)
        self._extend(image, norm)

    def _orthogonalise(self, vector: list[Array]) -> Array:
        """Take Arnoldi's vectors out of it, and return how much of each it had."""
        pairs = [
            (part[:, :, None], basis[:, :, : self.size, : part.shape[2]])
            for part, basis in zip(vector, self.basis, strict=True)
        ]
        pairs = [(part[..., : basis.shape[3]], basis) for part, basis in pairs]
        overlaps = sum(part @ basis.mT for part, basis in pairs)
        for part, basis in pairs:
            part -= overlaps @ basis
        return np.asarray(overlaps)[:, :, 0]

    def _try_to_finish(self, trial: int, problem: int) -> None:
        """Keep the solution if the normal equations themselves vouch for it."""
        which, size, known = (trial, problem), self.size, self.matrix.known[trial]
        square = np.zeros((size + 1, size))
        for k, column in enumerate(self.hessenberg):
            square[: k + 2, k] = column[which]
        null = self.left_null[which]
        reached = np.eye(size + 1)[0] - null / (null @ null)
        weights = self.start_norm[which] * np.linalg.solve(square[:-1], reached[:-1])
        m, r = (
            _padded(weights @ basis[which][:size, :width], width)
            for basis, width in zip(self.basis, known.shape[::-1], strict=True)
        )
        r, p, c = r / self.scale, self.preconditioner.p(len(m)), self.preconditioner.memory
        of_m = _padded(self.w[which], len(m)) + p * (m - r @ known) - m
        of_r = known @ m + _padded(self.noise[which], len(r)) + (c - 1) * r
        residual = math.hypot(linalg.norm(of_m), self.scale * linalg.norm(of_r))
        if residual <= max(
            self.tolerance * linalg.norm(m), LEAST_RESIDUAL * self.start_norm[which]
        ):
            self.solutions[which], self.active[which] = m, False
        else:
            self.target[which] /= 2


def _norm(vector: list[Array]) -> Array:
    return np.sqrt(sum(linalg.row_dots(part, part) for part in vector))
