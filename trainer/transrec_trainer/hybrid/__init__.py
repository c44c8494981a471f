"""The default algorithm: TransRec, with what it misses on sparse or fast-moving logs."""
