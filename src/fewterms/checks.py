"""Checks of single settings, so that every interface refuses them in the same words."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from fewterms.errors import InputError


def check_whole(name: str, value: object, low: int, high: float = inf) -> None:
    """Refuse anything but a whole number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low:,}" if high == inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {allowed}; got {value!r}.")


def check_number(
    name: str, value: object, low: float, high: float = inf, *, ends: bool = True
) -> None:
    """Refuse anything but a finite number from ``low`` to ``high``, with or without those two."""
    number = float(value) if isinstance(value, Real) else inf
    if not isfinite(number) or not low <= number <= high or (not ends and number in (low, high)):
        if high == inf:
            allowed = f"of at least {low:g}" if ends else f"above {low:g}"
        else:
            allowed = f"from {low:g} to {high:g}" if ends else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be a finite number {allowed}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of ``choices``."""
    if getattr(value, "ndim", 0) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def seed_of(random_state: Any) -> int:
    """The seed for a ``random_state``: 0 for None, itself for a number, else drawn from it."""
    if hasattr(random_state, "bytes"):
        return int.from_bytes(random_state.bytes(4), "little")
    seed = 0 if random_state is None else random_state
    check_whole("The seed", seed, 0, 2**63 - 1)
    return int(seed)
