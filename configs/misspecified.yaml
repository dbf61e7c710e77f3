# What if the fit sees only some of the features? Its risk peaks at p = n.
# This is the misspecified model of Hastie, Montanari, Rosset and Tibshirani.
# The first p features hold the share 1 - (1 + p/n)^-a of the signal's power.
parameters:
  a: [1, 5]
  gamma: [0.1, 0.2, 0.35, 0.5, 0.7, 1.4, 2, 3, 5, 10]
spectrum: {kind: isotropic, d: 1e12}
signal: {kind: formula, beta: (1 + i/n)^(-(a + 1)/2), norm: 2.236}
n: 200
observed: gamma*n
lambda: [0, optimal]
plot:
  x: gamma
  rows: risk
  columns: a
  xscale: log
  yscale: linear
  ylim: [0, 10]
  xlabel: Observed features over n
