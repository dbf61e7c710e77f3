# Does the theory predict ridge's test error on a real table and its labels?
# First save scikit-learn's breast cancer table beside this file (it needs no
# network):
#   python -c "from sklearn.datasets import load_breast_cancer as load; load(as_frame=True).frame.to_csv('cancer.csv')"
spectrum: {kind: data, file: cancer.csv, target: target, standardize: true}
signal: labels
n: {from: 10, to: 500, count: 12, spacing: log}
lambda: [1e-3, optimal]
trials: 100
plot: {x: n, rows: [risk, risk_ratio], color: lam_rule}
