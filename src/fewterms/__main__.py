"""``python -m fewterms``."""

from fewterms.cli import main

main()
