"""The database, the cache, and file import and export."""
