"""The report's plots, each as a function that returns a matplotlib ``Figure``.

They take a model or a fitted estimator, and leave pyplot's state alone. See docs/report.md.
"""
