# Can a negative penalty help?
# With a few strong directions and many weak ones, it does.
# The weak ones already act as a penalty, and a negative lambda takes some of it
# back.
spectrum:
  {kind: eigenvalues, values: [1, 0.05], multiplicities: [5, 995], name: spiked}
signal: {kind: top_k, k: 5}
n: 100
lambda: [{edge: {from: -0.9, to: 1, count: 20}}, optimal_signed]
tau: [0.5, 1]
trials: 50
plot: {x: lam, rows: risk, color: tau}
