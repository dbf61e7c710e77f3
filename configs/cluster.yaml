# A sweep for a cluster.
# Send it with:
#   ridgesim submit cluster.yaml --shards 50 --time 2:00:00 --memory 8G
spectrum:
  - {kind: power_law, alpha: [1.1, 1.5, 2, 3]}
  - {kind: log_power, alpha: [1.5, 2]}
signal: {kind: top_k, k: 100}
design: [gaussian, rademacher, log_concave]
n: {from: 125, to: 8000, count: 7, spacing: log}
lambda: [0, optimal]
tau: 0.5
trials: 100
plot: {x: n, columns: spectrum, color: lam_rule}
