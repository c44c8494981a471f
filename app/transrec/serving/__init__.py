"""Scorers and the list pipeline: NumPy, Numba and FAISS, never torch."""
