# The paper's Figure 3, carried on to a billion rows.
# Each trial fits one noise vector, which lets the matrix-free engine take over
# from the dense one.
signal: {kind: top_k, k: 100}
n: {from: 10, to: 1e9, count: 17, spacing: log}
noise: sampled
trials: 20
cases:
  - name: Model (I)
    spectrum: {kind: power_law, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.5
  - name: Model (II)
    spectrum: {kind: log_power, alpha: [1.1, 1.5, 2, 3]}
    tau: 0.2
plot: {x: n, rows: [variance, bias, risk], columns: spectrum_kind, color: alpha}
