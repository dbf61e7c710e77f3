# GCV and leave-one-out track the test error R + tau^2 along lambda. The training error does not.
# In the two middle panels, the solid line is the predicted R + tau^2.
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: 0.5}
n: [100, 400]
lambda: [0, {from: 1e-6, to: 1, count: 25, spacing: log}, optimal]
tau: 0.5
trials: 50
training_error: true
gcv: true
loo: true
plot: {x: lam, rows: [risk, gcv, loo, training_error], color: n}
