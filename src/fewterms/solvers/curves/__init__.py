"""Regression on curves: spline bases, the refit of a set of sensors, and the choice of both."""
