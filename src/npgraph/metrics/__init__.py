"""Measures of a graph's nodes, its communities, and its recovery of a known graph."""
