"""Fitted models as plain, immutable data: prediction, and the file format."""
