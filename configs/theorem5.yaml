# The theory approaching Theorem 5's limits, in its three cases.
# The second needs an enormous n.
signal: {kind: top_k, k: 10}
lambda: {nu: 1}
trials: 0
diagnostics: limits
n: {from: 4, to: 4000, count: 60, spacing: log}
cases:
  - spectrum: {kind: power_law, alpha: [1.5, 3]}
  - spectrum: {kind: log_power, alpha: [1.5, 3]}
    n: {from: 10, to: 1e100, count: 100, spacing: log}
  - spectrum: {kind: staircase, p: [3, 5], q: 2}
plot: {x: n, rows: [variance, bias], columns: spectrum_kind}
