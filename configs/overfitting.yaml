# Does fitting the noise exactly do harm?
# It can be benign, tempered or catastrophic.
# The risk tends to 0, to a constant, or to infinity, as the spectrum falls
# faster.
signal: {kind: top_k, k: 5}
n: {from: 20, to: 640, count: 6, spacing: log}
cases:
  - name: benign
    spectrum:
      {kind: eigenvalues, values: [1, n^-1.25], multiplicities: [5, n^1.5]}
  - name: tempered
    spectrum: {kind: formula, sigma: i^-2}
  - name: catastrophic
    spectrum: {kind: formula, sigma: exp(-sqrt(i))}
plot: {rows: risk, extend: 1e4}
