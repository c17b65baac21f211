"""Find columns by name, as people type them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from fewterms.errors import InputError


@lru_cache(maxsize=2**14)
def plain(name: str) -> str:
    """The name without what doesn't tell two names apart: case, padding, Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def locate(
    wanted: Sequence[str], present: Sequence[str], source: str, what: str = "column"
) -> list[int]:
    """The position of each wanted name: by its exact spelling, or else by its plain one."""
    exact = {name: i for i, name in enumerate(present)}
    found = [exact[name] for name in wanted if name in exact]
    if len(exact) == len(present) and len(found) == len(wanted):
        return found
    alike = defaultdict(list)
    for i, name in enumerate(present):
        alike[plain(name)].append(i)
    positions = []
    for name in wanted:
        matches = alike.get(plain(name), [])
        matches = [i for i in matches if present[i] == name] or matches
        if len(matches) > 1:
            raise InputError(
                f"{source} has {len(matches)} {what}s named {name!r} (numbers "
                f"{listed(i + 1 for i in matches)}). Rename all but one."
            )
        if not matches:
            nearest = [present[alike[near][0]] for near in get_close_matches(plain(name), alike, 1)]
            hint = (
                f"Did you mean {nearest[0]!r}?"
                if nearest
                else f"It has {listed(present, 20) or 'none'}."
            )
            raise InputError(f"{source} has no {what} {name!r}. {hint}")
        positions.append(matches[0])
    return positions


def column_names(given: object) -> list[str]:
    """The columns that a target or the weights name; none if they are values."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return list(names)
    return []
