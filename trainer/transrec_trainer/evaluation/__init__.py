"""Holding events out, and ranking them through the scorers that serve."""
