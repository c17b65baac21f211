"""Run a lagged polynomial on its own output, and fit it to the error of that run."""
