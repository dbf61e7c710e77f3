# Ridge on a real table: its own rows, with a linear signal and fresh noise.
# First save scikit-learn's breast cancer table beside this file (it needs no network):
#   python -c "from sklearn.datasets import load_breast_cancer as load; load(as_frame=True).frame.to_csv('cancer.csv')"
# The real labels only fix the signal and tau. Each trial's responses are simulated.
spectrum: {kind: data, file: cancer.csv, target: target}
signal: fitted
design: [rows, gaussian]
n: {from: 10, to: 1000, count: 12, spacing: log}
lambda: [1e-3, optimal]
trials: 100
plot: {x: n, columns: design, color: lam_rule}
