# Does the theory predict a kernel's test error on handwritten digits?
# First save the kernel and labels beside this file, from scikit-learn (it needs
# no network):
#   python -c "import numpy as np; from sklearn import datasets, metrics; x, y = datasets.load_digits(return_X_y=True); np.savez('digits.npz', gram=metrics.pairwise.rbf_kernel(x / 16, gamma=0.05), digit=y)"
spectrum: {kind: kernel, file: digits.npz, target: digit, one_hot: digit}
signal: labels
n: [25, 50, 100, 200, 400, 800, 1200]
lambda: [0, 1e-3]
plot: {rows: [risk, risk_ratio], color: lam_rule}
