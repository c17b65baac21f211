"""Run a statement on SQLite, DuckDB or PostgreSQL, read-only, and stream its rows as Arrow."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from fewterms.data.arrow import from_objects
from fewterms.errors import InputError, require

_FETCH = 2**12  # rows
_SCHEMES = {
    "sqlite": "SQLite",
    "duckdb": "DuckDB",
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
}


@dataclass(frozen=True)
class Database:
    """A database by its URL. The URL may hold a password, so only `name` is ever shown."""

    engine: str
    location: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Database":
        """``sqlite:///file``, ``duckdb:///file`` or ``postgresql://user:password@host/name``."""
        scheme, found, rest = str(url).partition("://")
        engine = _SCHEMES.get(scheme.lower().partition("+")[0])
        if not found or engine is None:
            raise InputError(
                "A database URL starts with sqlite:///, duckdb:/// or postgresql://, "
                "as in sqlite:///plant.db."
            )
        if engine == "PostgreSQL":
            if rest.partition("?")[0].count("@") > 1 or re.match(r"[^@]*[/?#][^=]*@", rest):
                raise InputError(
                    "The database URL is ambiguous. In a password, write @ as %40, / as %2F, "
                    "? as %3F and # as %23."
                )
            return cls(engine, f"postgresql://{rest}")
        path = Path(rest.removeprefix("/")).expanduser()
        if not path.is_file():
            raise InputError(
                f"There is no {engine} database at {path}. An absolute path takes four slashes."
            )
        return cls(engine, str(path.resolve()))

    @property
    def name(self) -> str:
        """What to call it in a message."""
        return f"The {self.engine} query"

    def placeholder(self, number: int) -> str:
        """Where the value of this number, from 1, is bound."""
        return "?" if self.engine == "SQLite" else f"${number}"

    def run(
        self, statement: str, values: Sequence[Any] = (), floats: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """The rows, in at least one batch. With ``floats``, any number may come as a float."""
        try:
            yield from self._run(statement, values, floats)
            return
        except InputError:
            raise
        except Exception as error:
            reason = self._without_secrets(str(error)).strip().partition("\n")[0]
        # Raised out here, the driver's error, which may quote the URL, isn't kept as its context.
        raise InputError(f"{self.name} failed: {reason.rstrip('.')}. Check the URL and the query.")

    def _run(self, statement: str, values: Sequence[Any], floats: bool) -> Iterator[pa.RecordBatch]:
        if self.engine == "SQLite":
            uri = f"{Path(self.location).as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
                yield from _fetched(connection.execute(statement, values), floats)
        elif self.engine == "DuckDB":
            duckdb = require("duckdb", "DuckDB sources", "sql")
            with duckdb.connect(self.location, read_only=True) as connection:
                # A relation streams its rows, where `execute` would hold them all.
                reader = connection.sql(statement, params=values).to_arrow_reader(16 * _FETCH)
                empty = True
                for record in reader:
                    empty = False
                    yield record
                if empty:
                    yield pa.RecordBatch.from_pylist([], reader.schema)
        else:
            psycopg = require("psycopg", "PostgreSQL sources", "sql")
            options = {"connect_timeout": 10} | psycopg.conninfo.conninfo_to_dict(self.location)
            with psycopg.connect(**options) as connection:
                connection.read_only = True
                with psycopg.RawServerCursor(connection, "fewterms") as cursor:
                    yield from _fetched(cursor.execute(statement, values, binary=True), floats)

    def _without_secrets(self, text: str) -> str:
        secrets = re.findall(r"(?<=://)[^:@/]*:([^@]+)@|password=([^&]+)", self.location)
        for secret in filter(None, (part for pair in secrets for part in pair)):
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text


def quoted(identifier: str) -> str:
    """A column's name, safe inside a statement."""
    return '"' + identifier.replace('"', '""') + '"'


def _fetched(cursor: Any, floats: bool) -> Iterator[pa.RecordBatch]:
    names = [column[0] for column in cursor.description]
    while True:
        rows = cursor.fetchmany(_FETCH)
        yield _record(rows, names, floats)
        if len(rows) < _FETCH:
            return


def _record(rows: list[tuple[Any, ...]], names: list[str], floats: bool) -> pa.RecordBatch:
    if floats:  # Arrow then takes the rows as they are, which spares turning them into columns
        with suppress(pa.ArrowException, OverflowError):
            row_type = pa.struct([(name, pa.float64()) for name in names])
            return pa.RecordBatch.from_struct_array(pa.array(rows, row_type))
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.record_batch([from_objects(column) for column in columns], names)
