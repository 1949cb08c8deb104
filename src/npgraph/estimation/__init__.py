"""From arguments to a plan, and from a table to a named graph."""
