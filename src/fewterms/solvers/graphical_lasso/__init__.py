"""The graphical lasso, its refit on a graph, and its Kronecker form."""
