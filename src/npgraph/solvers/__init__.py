"""Solvers of the optimisation problems. They take arrays and return plain records."""
