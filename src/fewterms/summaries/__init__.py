"""Small summaries of rows that merge, and the passes that make them on threads or a cluster."""
