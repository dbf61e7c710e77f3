# Risk across d/n, through the interpolation peak, which a penalty removes.
spectrum:
  kind: isotropic
  d_over_n: [{from: 0.1, to: 10, count: 25, spacing: log}, 0.9, 0.95, 1.05, 1.1]
signal: {kind: power_decay, exponent: 0, norm: 1}
n: 200
lambda: [0, 0.01, optimal]
tau: 0.5
trials: 50
plot: {x: d_over_n, rows: risk, color: lam_rule}
