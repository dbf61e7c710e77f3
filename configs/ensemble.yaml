# Can subsampling do the work of a penalty? With enough members, exactly.
# Each member is a ridgeless fit to its own m rows. At the best m, the mean of
# infinitely many has the risk of ridge at the best lambda.
spectrum: {kind: isotropic, d: 100}
signal: random
n: 200
cases:
  - name: ridgeless
    ensemble:
      members: [1, 4, 16, inf]
      subsample: [10, 20, 35, 50, 65, 80, 125, 150, 175, 200]
  - name: best ridge
    lambda: optimal
    trials: 0
plot:
  x: subsample
  rows: risk
  xscale: linear
  yscale: linear
  ylim: [0.3, 1.5]
