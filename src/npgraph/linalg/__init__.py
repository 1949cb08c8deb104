"""Factorisations, and matrix products that are too large to store."""
