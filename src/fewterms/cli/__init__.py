"""The ``fewterms`` command. Its modules import what they need when they run, so help is quick."""

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit: with 2 for bad input, and 130 for Ctrl-C."""
    try:
        from fewterms.cli.app import run

        run(sys.argv[1:] if arguments is None else list(arguments))
    except KeyboardInterrupt:  # while modules load; Typer sees to it once a command runs
        sys.exit(130)
