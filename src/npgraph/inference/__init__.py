"""Evidence for each edge: tests and intervals, and the bootstrap."""
