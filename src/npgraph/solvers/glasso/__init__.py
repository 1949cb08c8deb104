"""The graphical lasso: minimise tr(SΩ) − log det Ω + Σ λ_jk |Ω_jk| over positive definite Ω."""
