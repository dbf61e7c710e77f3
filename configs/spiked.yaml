# Why can the best penalty be negative? Many weak directions over-penalise.
# This is the spiked model of Kobak, Lomond and Sanchez, whose one strong
# direction grows with d. At d = 1000, the best n*lambda is about -150.
parameters: {gamma: {from: 0.2, to: 16, count: 20, spacing: log}}
spectrum: {kind: formula, sigma: 1 + 0.1*d*(i <= 1), d: gamma*n}
signal: {kind: top_k, k: 1, power: 10}
n: 64
lambda: optimal_signed
trials: 100
plot: {x: d, rows: [lam, risk], ylabel: [Best penalty λ, Risk at the best λ]}
