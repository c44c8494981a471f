"""A self-hosted recommendation service."""
