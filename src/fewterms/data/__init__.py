"""A source becomes partitions, and a partition becomes blocks of float64."""
