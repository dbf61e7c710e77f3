# What error will a table give, at which λ, and what would more rows add?
# The run prints the test error at each n, the λ chosen with scikit-learn's
# alpha for it, and the share of tumours that are classified wrongly. The table
# has 569 rows, so the last three n get a forecast.
# First save scikit-learn's breast cancer table beside this file (it needs no
# network):
#   python -c "from sklearn.datasets import load_breast_cancer as load; load(as_frame=True).frame.to_csv('cancer.csv')"
spectrum: {kind: data, file: cancer.csv, target: target, standardize: true}
signal: labels
n: [20, 40, 80, 160, 320, 480, 1000, 2000, 5000]
lambda: [1e-3, optimal]
error_rate: true
trials: 100
plot: {rows: [risk, error_rate, lam], color: lam_rule}
