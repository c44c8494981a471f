"""The transrec command."""
