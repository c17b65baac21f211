"""The sparse group lasso. Start at `path`."""
