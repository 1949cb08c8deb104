"""Correct rows that are not independent and identically distributed."""
