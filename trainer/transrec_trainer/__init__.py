"""Fits, measures and publishes models."""

import os

# OpenMP's threads spin for long while they wait, which makes a step 30 times slower beside a busy API.
# The runtime reads this once, as torch loads it.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
