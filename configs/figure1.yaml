# The paper's Figure 1: the predicted risk of interpolation, against n.
# The paper gives tau and the signal. The exponents and the range of n are ours.
signal: {kind: top_k, k: 100}
n: {from: 10, to: 100000, count: 81, spacing: log}
trials: 0
cases:
  - name: Model (I)
    spectrum: {kind: power_law, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.5
  - name: Model (II)
    spectrum: {kind: log_power, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.2
plot: {x: n, rows: [variance, bias, risk], columns: spectrum_kind, color: alpha}
