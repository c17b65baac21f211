"""For each kind of model: write its results on new rows, and sum them up."""
