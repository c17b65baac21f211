"""Which columns of text are categories, what their levels are, and the inputs of the calendar."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fewterms.data.blocks import Selection
from fewterms.data.cells import Cells
from fewterms.data.levels import MAX_LEVELS, as_numeral, gaps_of, key
from fewterms.data.names import plain
from fewterms.data.partition import Kind
from fewterms.data.table import Table
from fewterms.data.wall_clock import WEEKDAYS, Calendar
from fewterms.errors import InputError
from fewterms.summaries.tallies import Tallies, tally

_DAYS = {key(day[:n]): i for i, day in enumerate(WEEKDAYS) for n in (3, None)}
_TOO_MANY = f"free text, or over {MAX_LEVELS} different values"


def text_columns(table: Table, named: Sequence[str] = ()) -> list[str]:
    """The columns that may hold categories: text, and numbers that a frame or the user calls so."""
    declared = [*table.pieces[0].partition.declared_categories(), *named]
    schema = table.schema()
    counts = Counter(name for name, _ in schema)
    return [
        name
        for name, kind in schema
        if (kind is Kind.TEXT or (kind is Kind.NUMBER and name in declared))
        and counts[name] == 1
        and table.clocks.has(name)
    ]


def calendar_of(table: Table, clock: str | None, taken: Collection[str]) -> Calendar:
    """The calendar of this clock, under names that no column has."""
    if clock is None:
        raise InputError(
            f"The calendar needs the time of each row, and no such column was found in "
            f"{table.name}. Name it with --time (in Python, ft.read(source, time=...))."
        )
    opened = table.clocks.open(clock)
    if not opened.absolute and not table.clocks.tells_time_of_day(clock):
        raise InputError(
            f"The calendar needs dates or times of day, and column {clock!r} of {table.name} "
            "counts from a start. Name another with --time (in Python, ft.read(source, time=...))."
        )
    known = set(map(plain, (*table.names(), *taken)))
    hour, weekday = (_unused(name, known) for name in ("hour", "weekday"))
    return Calendar(clock, opened.format, hour, weekday)


def with_levels(
    table: Table, selection: Selection, text: Sequence[str], droppable: bool, named: Sequence[str]
) -> tuple[Selection, dict[str, str]]:
    """The selection with the levels of its ``text`` inputs and its weekday, found in one pass.

    It also gives the reason for each input that it sets aside. Unless they are ``droppable``, an
    input that can't be a category is an error. So is one that the user ``named`` as a category.
    """
    declared, gaps = table.pieces[0].partition.declared_categories(), gaps_of(table.missing)
    weekday = () if selection.calendar is None else (selection.calendar.weekday,)
    found, days = _tallied(table, selection, text, weekday)
    levels, reasons = dict.fromkeys(weekday, tuple(WEEKDAYS[int(day)] for day in days)), {}
    for name in text:
        spellings, optional = found.get(name), droppable and name not in named
        if spellings is not None and name in named and (name, Kind.NUMBER) in table.schema():
            spellings = _as_numerals(spellings, gaps)
        counts = _by_level(spellings, gaps)
        reason = _objection(counts, name in declared or name in named, optional)
        if counts is not None and reason is None:
            levels[name] = tuple(sorted(counts, key=_natural))
        elif optional:
            reasons[name] = str(reason)
        else:
            raise InputError(
                f"Column {name!r} of {table.name} can't be a category: it holds {reason}. "
                "Convert it to numbers or to a few categories, or leave it out."
            )
    kept = [i for i, name in enumerate(selection.inputs) if name not in reasons]
    return replace(selection.narrowed(kept), levels=levels), reasons


def _tallied(
    table: Table, selection: Selection, text: Sequence[str], weekday: tuple[str, ...]
) -> tuple[dict[str, Counter[str] | None], list[float]]:
    """The spellings in each column, and the weekdays. A glance rules out most identifiers."""
    if text and not table.conditions:
        gaps, glanced = gaps_of(table.missing), table.pieces[0].partition.glance(text)
        text = [
            name
            for name, cells in zip(text, glanced, strict=True)
            if isinstance(cells, np.ndarray)
            or _by_level(tally(cells, np.ones(len(cells), bool)), gaps) is not None
        ]
    if not (text or weekday):
        return {}, []
    reading = replace(
        selection, inputs=weekday, labels=tuple(text), levels=dict.fromkeys(weekday, WEEKDAYS)
    )
    tallies = table.reduce("Listing the categories", reading, Tallies.of)
    return dict(zip(text, tallies.counts, strict=True)), sorted(tallies.values)


def _as_numerals(spellings: Counter[str], gaps: Collection[str]) -> Counter[str]:
    """With each number in one spelling, so that a fit on a text file suits a frame of floats."""
    merged: Counter[str] = Counter()
    for spelling, count in spellings.items():
        merged[spelling if key(spelling) in gaps else as_numeral(spelling)] += count
    return merged


def _by_level(spellings: Counter[str] | None, gaps: Collection[str]) -> dict[str, int] | None:
    """The usable rows of each level, under its commonest spelling; None if there are too many."""
    if spellings is None or len(set(map(key, spellings)).difference(gaps)) > MAX_LEVELS:
        return None
    alike: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in spellings.items():
        if count and key(spelling) not in gaps:
            alike[key(spelling)][" ".join(spelling.split())] += count
    return {max(sorted(own), key=own.__getitem__): own.total() for own in alike.values()}


def _objection(counts: dict[str, int] | None, declared: bool, droppable: bool) -> str | None:
    if counts is None:
        return _TOO_MANY
    n_rows, cells = sum(counts.values()), Cells()
    if not n_rows:
        return "nothing"
    n_numbers = sum(count for level, count in counts.items() if cells.number(level) is not None)
    if not declared and 2 * n_numbers > n_rows:
        return "numbers with words among them"
    # A level needs two rows for anything to be learnt from one and tried on the other.
    if droppable and 2 * len(counts) > n_rows:
        return "names that seldom repeat"
    return None


def _natural(level: str) -> tuple[int, list[str | int], str]:
    """An order in which "line 2" precedes "line 10", and "Monday" precedes "Friday"."""
    parts = re.split(r"(\d+)", word := key(level))
    return _DAYS.get(word, -1), [int(p) if i % 2 else p for i, p in enumerate(parts)], word


def _unused(name: str, known: Collection[str]) -> str:
    while name in known:
        name = f"clock_{name}"
    return name
