# Double descent in the number of random features p.
# The peak is at p = n, and a penalty removes it.
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: 0.5}
n: 100
random_features: [5, 10, 20, 40, 60, 80, 90, 110, 125, 160, 250, 500]
lambda: [0, 1e-4, optimal]
tau: 0.3
plot: {x: random_features, rows: risk, color: lam_rule}
