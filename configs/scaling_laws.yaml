# Power-law learning curves under a source condition, with lambda = n^(-a).
# `ridgesim rates` gives their slopes.
# The best a is alpha / (1 + 2 alpha r) = 2/3.
spectrum: {kind: power_law, alpha: 2}
signal: {kind: source, r: 0.5}
n: {from: 100, to: 1e6, count: 9, spacing: log}
# The weakest penalty leaves df2 too large for the mean over the noise.
noise: sampled
lambda: [n^(-1/3), n^(-2/3), 1/n, n^(-3/2), optimal]
tau: 0.5
trials: 20
plot: {x: n, rows: risk, color: lam_rule}
