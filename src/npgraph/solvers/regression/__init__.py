"""A lasso, or a square-root lasso, of each variable on all the others."""
