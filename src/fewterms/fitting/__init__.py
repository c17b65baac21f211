"""One module per job: from data, through summaries and a solver, to a model."""
