"""The dashboard: static files that call the API, and the few routes that only they need."""
