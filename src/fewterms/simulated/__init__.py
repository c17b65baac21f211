"""A simulated engine, so that the examples need no data."""
