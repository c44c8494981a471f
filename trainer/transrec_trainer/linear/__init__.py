"""Algorithms with a closed form or a sparse solver."""
