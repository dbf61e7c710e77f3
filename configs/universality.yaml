# The designs side by side. The theory holds for all but multivariate_t.
spectrum: {kind: power_law, alpha: 1.5, d: 4000}
signal: {kind: top_k, k: 100}
design:
  - gaussian
  - rademacher
  - uniform
  - laplace
  - log_concave
  - sphere
  - {kind: student_t, dof: 5}
  - {kind: multivariate_t, dof: 5}
n: {from: 25, to: 400, count: 9, spacing: log}
tau: 0.5
trials: 100
plot: {x: n, color: design}
