"""A robust Kalman filter for drifting coefficients, and the learning of its settings."""
