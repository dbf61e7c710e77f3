"""The best public method, that of Chen Cheng's dimension-free-rmt, written afresh for the CPU.

It draws every coordinate, with the same generator and the same code for each law as ridgesim.
"""

import numpy as np
from scipy.linalg import blas, eigh
from scipy.optimize import brentq


def trial(rng, design, sigma, beta, sizes, lams):
    """(variance, bias) at each n and λ, for one draw."""
    route = _tall if len(sigma) < min(sizes) else _wide
    return np.array(route(rng, design, sigma, beta, sizes, np.asarray(lams, float)[:, None]))


def _wide(rng, design, sigma, beta, sizes, lams):
    """Accumulate XXᵀ and XΣXᵀ block by block. Then one eigendecomposition per n serves every λ."""
    top, root, support = max(sizes), np.sqrt(sigma), np.flatnonzero(beta).max() + 1
    kernel, weighted = np.zeros((top, top), order="F"), np.zeros((top, top), order="F")
    u, v, width = np.zeros(top), np.zeros(top), max(256, 2**18 // top)
    for start in range(0, len(sigma), width):
        block = slice(start, start + width)
        x = np.empty((top, len(root[block])))
        design.fill(rng, x)
        x *= root[block]
        if start < support:
            u += x @ beta[block]
            v += x @ (sigma[block] * beta[block])
        blas.dsyrk(1.0, x.T, 1.0, kernel, 1, 0, 1)
        x *= root[block]
        blas.dsyrk(1.0, x.T, 1.0, weighted, 1, 0, 1)
    energy, results = sigma[:support] @ beta[:support] ** 2, []
    for n in sizes:
        values, vectors = eigh(kernel[:n, :n], lower=False, driver="evd", check_finite=False)
        half = blas.dsymm(1.0, weighted[:n, :n], vectors)
        inverse = 1 / (values + n * lams)
        variance = inverse**2 @ np.einsum("ij,ij->j", vectors, half)
        coordinates = inverse * (u[:n] @ vectors)
        a = coordinates @ vectors.T
        bias = energy - 2 * a @ v[:n] + np.vecdot(coordinates @ half.T, a)
        results.append((variance, bias))
    return results


def _tall(rng, design, sigma, beta, sizes, lams):
    x = np.empty((max(sizes), len(sigma)))
    design.fill(rng, x)
    x *= np.sqrt(sigma)
    results = []
    for n in sizes:
        gram = blas.dsyrk(1.0, x[:n].T)
        values, vectors = eigh(gram, lower=False, driver="evd", check_finite=False)
        inverse = 1 / (values + n * lams)
        missed = (n * lams * inverse * (beta @ vectors)) @ vectors.T
        results.append(((values * inverse**2) @ (sigma @ vectors**2), missed**2 @ sigma))
    return results


def theory(alpha, k, sizes, lams):
    """(variance, bias) for a power law at d = ∞: one `brentq` a point, on 4,200 weighted points."""
    nodes, widths = np.polynomial.legendre.leggauss(104)
    far = 4096.5 * np.exp(15 * (nodes + 1))
    sigma = np.append(np.arange(1.0, 4097), far) ** -alpha
    mass = sigma * np.append(np.ones(4096), 15 * widths * far)

    def excess(t, n, lam):
        x = np.exp(t)
        return mass @ (1 / (sigma + x)) + n * lam / x - n

    results = []
    for n in sizes:
        for lam in lams:
            ends = np.log([max(lam, (2.0 * n) ** -alpha), lam + 2 * mass.sum() / n])
            x = np.exp(brentq(excess, *ends, args=(n, lam)))
            df2 = mass @ (sigma / (sigma + x) ** 2)
            lost = sigma[:k] @ (x / (sigma[:k] + x)) ** 2
            results.append((df2 / (n - df2), lost / (1 - df2 / n)))
    return np.array(results)
