"""Models for other eyes and other machines: exported code, plots, the report, tables."""
