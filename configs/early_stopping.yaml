# Is stopping early as good as a penalty?
# Gradient flow and descent against ridge.
# A time t, or k steps of size eta, is drawn at lambda = 1/t or 1/(eta k).
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: [0.5, 1.5]}
n: 200
tau: 0.5
cases:
  - name: ridge
    lambda: {from: 1e-5, to: 1, count: 26, spacing: log}
  - name: flow
    estimator:
      kind: gradient_flow
      time: {from: 1, to: 1e5, count: 26, spacing: log}
  - name: descent
    estimator:
      kind: gradient_descent
      step_size: 1
      steps: {from: 1, to: 1e5, count: 26, spacing: log}
plot: {x: lam_equivalent, rows: risk, columns: r, color: estimator}
