"""The exact risk of a fit on a given design. For ridge, every route here computes this:

    K = X @ X.T + n * lam * np.eye(n)
    A = X.T @ np.linalg.inv(K)              # β̂ = A·y, where y = Xβ + τε
    missed = beta - A @ X @ beta
    bias = missed @ Sigma @ missed
    variance = tau**2 * np.trace(A.T @ Sigma @ A)

That is equation (5) of the paper. Those lines are slow, and on a steep spectrum they lose every
digit, because they square the condition number of X. The code calls ζ = nλ the `ridge` term.

A *route* is one way to compute the same values. It estimates its own rounding error, and gives NaN
wherever that is too large. A `Fit` (fit.py) tries the routes in order until no NaN is left:

| The rows are                   | The routes, quickest first                   | Start at   |
|--------------------------------|----------------------------------------------|------------|
| a stack, fitted by plain ridge | `wide`, `tall` or `square`; then `pivoted`   | fused.py   |
| a stack, by other estimators   | `stacked`; then `pivoted_svd`                | stacked.py |
| any one training set           | `ridge_map`; `gram`; then `pivoted_svd`      | design.py  |
| some rows of a table, at τ = 0 | `table_cholesky`; then as any training set   | shortcut.py|
| some rows of a kernel          | Cholesky's factor; eigenvectors; `pivoted`   | kernel.py  |

The mean over a signal's random signs starts at random_signs.py for a stack, and at components.py
for one training set. An ensemble starts at ensemble.py, and points on the sphere at sphere.py.
"""
