# Which bandwidth and λ read digits best, and what would more digits add?
# The run prints the test error at each n, the λ chosen with scikit-learn's
# alpha for it, and the share of digits that are read wrongly. There are 1,797
# digits, so the last two n get a forecast.
# First save them beside this file, from scikit-learn (it needs no network):
#   python -c "from sklearn.datasets import load_digits as load; load(as_frame=True).frame.to_csv('digits.csv', index=False)"
spectrum:
  kind: data
  name: digits
  file: digits.csv
  target: target
  one_hot: target
  kernel: rbf
  bandwidth: [12, 25, 50]
signal: labels
n: [50, 100, 200, 400, 800, 1200, 2500, 5000]
lambda: optimal
error_rate: true
plot: {rows: [risk, error_rate], color: bandwidth}
