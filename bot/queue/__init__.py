"""The pass over one queue: read facts, decide, act, record."""
