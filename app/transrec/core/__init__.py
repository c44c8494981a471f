"""Types, errors, settings, metrics and the model file format."""
