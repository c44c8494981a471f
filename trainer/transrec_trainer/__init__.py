"""Fits, measures and publishes models."""
