# The paper's Figure 2: the predictions against lambda, and the best lambda.
# The paper gives n, tau and the signal.
# The exponents and the range of lambda are ours.
signal: {kind: top_k, k: 100}
n: 500
lambda: [0, {from: 1e-9, to: 1e-1, count: 81, spacing: log}, optimal]
trials: 0
cases:
  - name: Model (I)
    spectrum: {kind: power_law, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.5
  - name: Model (II)
    spectrum: {kind: log_power, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.2
plot:
  x: lam
  rows: [variance, bias, risk]
  columns: spectrum_kind
  color: alpha
