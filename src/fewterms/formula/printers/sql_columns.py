"""Columns as SQL reads them, in the words that SQLite, DuckDB and PostgreSQL share.

The three have no common test of a value's type. They do all turn a value into the same text, so
its type is worked out from that.
"""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase, ascii_uppercase, digits

from fewterms.data.levels import UNSEEN, gaps_of, key, spellings
from fewterms.errors import InputError

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_PLAIN = f"{ascii_lowercase}{digits} _-+.,/()#"  # characters that every database lowers alike


def quoted(name: str) -> str:
    """A name as an identifier."""
    if not name or "\0" in name:
        raise InputError(f"SQL can't name the column {name!r}. Rename it, and fit again.")
    return '"' + name.replace('"', '""') + '"'


def double(value: str) -> str:
    """Integers would overflow, and single-precision columns would round their products."""
    return f"CAST({value} AS DOUBLE PRECISION)"


def as_text(column: str) -> str:
    return f"CAST({column} AS TEXT)"


def holds_number(column: str) -> str:
    """A condition. Without it SQLite reads an empty cell or a word as 0, and ``1,5`` as 1."""
    text = as_text(column)
    return f"LTRIM({text}, '{digits}.eE+- ') = '' AND RTRIM({text}, '{digits}') <> {text}"


def on_or_off(column: str) -> str:
    """A column of 0 and 1, which may be of booleans. PostgreSQL can't cast those to a number."""
    text = as_text(column)
    return (
        f"CASE WHEN LOWER({text}) = 'true' THEN 1 WHEN LOWER({text}) = 'false' THEN 0 "
        f"WHEN {holds_number(column)} THEN {double(text)} END"
    )


def word(column: str) -> str:
    """A cell of a category, without its letter case and padding."""
    return f"LOWER(TRIM({as_text(column)}))"


def is_one_of(cell: str, levels: Iterable[str]) -> str:
    """A condition on a `word`. SQLite lowers only ASCII letters, so a level may have two forms."""
    trimmed = [level.strip(" ") for level in levels]
    forms = (f for t in trimmed for f in (key(t), t.lower(), t.translate(_ASCII_LOWER)))
    texts = (
        "'" + form.replace("'", "''") + "'" for form in dict.fromkeys(forms) if "\0" not in form
    )
    return f"{cell} IN ({', '.join(texts) or 'NULL'})"


def is_level(cell: str, chosen: Iterable[str], levels: Sequence[str]) -> str:
    """A condition: the `word` is one of the ``chosen`` among a category's levels."""
    return is_one_of(cell, (form for level in chosen for form in spellings(level, levels)))


def holds_category(cell: str, levels: Sequence[str]) -> str:
    """A condition: the `word` is one of the levels, or is certainly a new one and not missing."""
    new = f"LTRIM({cell}, '{_PLAIN}') = '' AND {cell} NOT LIKE '%  %'"
    known = is_level(cell, levels, levels)
    return f"({known} OR {new} AND NOT {is_one_of(cell, sorted(gaps_of(())))})"


def code_of(cell: str, levels: Sequence[str]) -> str:
    """The position of a `word` among the levels."""
    cases = (f"WHEN {is_level(cell, [level], levels)} THEN {k}" for k, level in enumerate(levels))
    return double(f"CASE {' '.join(cases)} ELSE {UNSEEN} END")
