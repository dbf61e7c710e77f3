# GCV and leave-one-out track R + tau^2, the error on a new noisy label.
# The training error does not.
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: 0.5}
n: [100, 400]
lambda: [0, {from: 1e-6, to: 1, count: 25, spacing: log}, optimal]
tau: 0.5
trials: 50
training_error: true
gcv: true
loo: true
plot: {x: lam, rows: [[risk_plus_noise, gcv, loo, training_error]], columns: n}
