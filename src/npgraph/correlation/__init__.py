"""Estimates of the latent correlation matrix S, and of its sampling noise."""
