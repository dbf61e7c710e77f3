# How fast the simulation approaches the theory.
# To fit the slopes, run it and then `ridgesim rates results/rates`.
signal: {kind: power_decay, exponent: 0, norm: 1}
n: {from: 64, to: 512, count: 4, spacing: log}
trials: 400
cases:
  # Proposition 4.1 at lambda = 1, and Theorems 3 and 4 at lambda = 0.
  - name: Proportional
    spectrum: {kind: isotropic, d_over_n: [0.5, 2]}
    lambda: [0, 1]
  - name: Power law
    spectrum: {kind: power_law, alpha: [2, 4]}
    signal: {kind: top_k, k: 10}
    lambda: [0, {nu: 1}]
  - name: Log-power
    spectrum: {kind: log_power, alpha: [1.1, 2, 4]}
    signal: {kind: top_k, k: 10}
    lambda: [0, {nu: 1}]
plot: {rows: [variance_rms_error, bias_rms_error], columns: case}
