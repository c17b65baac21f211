"""One module a command: its options, and the calls that do its work."""
