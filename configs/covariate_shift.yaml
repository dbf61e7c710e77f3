# What if the test inputs differ from the training ones?
# Here they have a heavier or lighter tail.
# The exponent 0 is isotropic, which makes the risk the estimation error.
spectrum: {kind: power_law, alpha: 2}
test_spectrum: {kind: power_law, alpha: [0, 1, 2, 3]}
signal: {kind: formula, beta: i^-1.5}
n: {from: 20, to: 640, count: 6, spacing: log}
lambda: [0, optimal]
tau: 0.3
plot: {rows: risk, columns: lam_rule, color: test_alpha}
