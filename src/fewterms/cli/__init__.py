"""The ``fewterms`` command. Its modules import what they need when they run, so help is quick."""

from fewterms.cli.app import main

__all__ = ["main"]
