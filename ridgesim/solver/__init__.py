"""Ridge regression on a given design, exactly: equation (5), and the eigenvectors of XXᵀ.

    V/τ² = ‖Σ^(1/2)·XᵀK⁻¹‖²,   B = ‖Σ^(1/2)·(β − XᵀK⁻¹Xβ)‖²,   K = XXᵀ + ζI,   ζ = nλ

The code calls ζ `ridge`. Start at `risk`. Its fast routes, `wide` and `tall`, estimate their own
error by `rounding`, and each result that they cannot vouch for is computed again by `pivoted`.
Every other quantity comes from `eigensystem`, which has a fast and a careful route in the same way.
"""
