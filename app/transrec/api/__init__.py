"""The HTTP service: one module of thin routes for each resource."""
