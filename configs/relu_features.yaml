# Mei and Montanari's double descent in the number of ReLU features p.
# The target is linear. The risk peaks at p = n, and a penalty removes the peak.
# Gaussian features with the same spectrum fall on the same curves.
spectrum: {kind: sphere_kernel, activation: relu, inputs: 50}
signal: {kind: degrees, powers: [0, 1]}
design: [true_features, gaussian]
n: 150
random_features: [15, 30, 50, 75, 100, 125, 180, 225, 300, 450, 750]
lambda: [0, 3e-4, optimal]
tau: 0.5
plot: {x: random_features, rows: risk, columns: design, color: lam_rule}
