# How much is lost by choosing lambda from the data?
# GCV and leave-one-out against the oracle.
# The solid line is the predicted risk at the best lambda.
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: 0.5}
n: [25, 50, 100, 200, 400]
lambda: [gcv, loo, oracle]
tau: 0.5
trials: 100
plot: {rows: [risk, risk_ratio, lam], color: lam_rule}
