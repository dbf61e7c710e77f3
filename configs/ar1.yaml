# Does the best penalty depend on the correlations? For a random beta, no.
# This is the AR(1) model of Dobriban and Wager. Whatever rho is, the best
# lambda is d*tau^2/(n*|beta|^2), which here is d/n.
spectrum: {kind: ar1, rho: [0, 0.6, 0.9], d_over_n: [0.5, 2]}
signal: random
n: 100
lambda: [{from: 0.01, to: 100, count: 13, spacing: log}, optimal]
plot: {x: lam, rows: risk, columns: d_over_n, color: rho}
