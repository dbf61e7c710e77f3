# A kernel's learning curve, which learns the target one degree at a time.
# With 10 inputs there are 11 harmonics up to degree 1, 65 up to degree 2, and
# 275 up to degree 3. As n passes each count, the variance has a peak.
spectrum: {kind: sphere_kernel, activation: exp(t/2), inputs: 10}
signal: {kind: degrees, powers: [0, 1, 0.2, 0.03]}
design: [true_features, gaussian]
n: {from: 3, to: 480, count: 22, spacing: log}
lambda: 0
tau: 0.3
plot: {x: n, rows: [variance, risk], color: design}
