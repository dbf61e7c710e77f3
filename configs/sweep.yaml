# The paper's two models at d = inf, with three designs: what `make sweep` runs.
signal: {kind: top_k, k: 100}
design: [gaussian, rademacher, log_concave]
n: [125, 250, 500, 1000]
lambda: [0, 1e-4, optimal]
trials: 20
cases:
  - name: Model (I)
    spectrum: {kind: power_law, alpha: 2}
    tau: 0.5
  - name: Model (II)
    spectrum: {kind: log_power, alpha: 2}
    tau: 0.2
