# The paper's Figure 3: 20 simulated trials of interpolation, over the theory.
# The paper gives tau, the signal and the trials.
# The exponents and the range of n are ours.
signal: {kind: top_k, k: 100}
n: {from: 10, to: 2000, count: 20, spacing: log}
trials: 20
cases:
  - name: Model (I)
    spectrum: {kind: power_law, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.5
  - name: Model (II)
    spectrum: {kind: log_power, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.2
plot:
  x: n
  rows: [variance, bias, risk]
  columns: spectrum_kind
  color: alpha
  spread: true
