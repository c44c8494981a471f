"""Algorithms trained by gradient descent in torch."""
