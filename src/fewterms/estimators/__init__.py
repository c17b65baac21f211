"""scikit-learn classes. Only this package imports scikit-learn."""
