# Does the law of the features matter?
# The theory holds for all but multivariate_t.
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
n: [25, 50, 100, 200, 400]
tau: 0.5
trials: 100
plot: {rows: [risk, risk_ratio], color: design}
