"""The results that serve only the paper's proof. No simulation or prediction needs them."""
