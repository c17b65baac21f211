"""Things worth telling a person who is waiting. Silent unless the logger is set to show them."""

import logging

LOGGER = logging.getLogger("fewterms")


def notify(message: str) -> None:
    """Log a message that the command line shows once."""
    LOGGER.info(message)
