"""From a path, glob, folder or URL to the files that it names, in natural order."""

import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

from fewterms.errors import InputError, require

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")

_TABLES = re.compile(r"\.(parquet|parq|pq|xlsx|xlsm|(csv|tsv)(\.gz)?|gz)$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file here or, given an fsspec file system, elsewhere. ``keys`` come from hive folders."""

    path: str
    name: str
    system: Any = None
    keys: tuple[tuple[str, str], ...] = ()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes. What goes wrong while they are read is an error that names it."""
        with self.reading(), (self.system.open if self.system else open)(self.path, "rb") as stream:
            yield stream

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn any reader's complaint about this file into an error that names it."""
        try:
            yield
        except (InputError, MemoryError, Warning):
            raise
        except Exception as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
            raise InputError(
                f"{self.name} can't be read: {reason.rstrip('.')}. Repair it, or leave it out."
            ) from error

    def size(self) -> int:
        """In bytes."""
        with self.reading():
            return int(self.system.size(self.path) if self.system else os.path.getsize(self.path))


def is_table(path: str) -> bool:
    """Whether the name is that of a CSV, TSV, Parquet or xlsx file."""
    return bool(_TABLES.search(path))


def find_files(pattern: str) -> list[File]:
    """The one file of that name, or the tables in that folder, or whatever the glob matches."""
    if pattern == "-":
        return [File(_spooled_input().name, "standard input")]
    if "://" in pattern:
        return _remote_files(pattern)
    pattern = os.path.expanduser(pattern)
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    paths: set[str] = set()
    for match in matches:
        if os.path.isdir(match):
            below = (str(path) for path in Path(match).rglob("*") if not path.is_dir())
            paths.update(_tables(below, match))
        elif match == pattern or not _hidden(os.path.basename(match)):
            paths.add(match)
    if not paths:
        raise _nothing_at(pattern, bool(matches))
    if paths == {pattern}:
        return [File(os.path.abspath(pattern), pattern)]
    files = (File(os.path.abspath(path), path, None, _keys(path, pattern)) for path in paths)
    return sorted(files, key=_natural)


def _remote_files(url: str) -> list[File]:
    shown = re.sub(r"//[^/]*@|\?.*=.*", lambda hit: "//" * hit[0].startswith("//"), url)
    with File(url, shown).reading():
        system, pattern = require("fsspec", "URLs", "dask").url_to_fs(url)
        system.invalidate_cache()
        matches = system.glob(pattern)
        paths = set(matches)
        if len(matches) == 1 and system.isdir(matches[0]):
            paths = set(_tables(iter(system.find(matches[0])), matches[0]))
    if not paths:
        raise _nothing_at(shown, bool(matches))
    names = {path: shown if path == pattern else system.unstrip_protocol(path) for path in paths}
    return sorted((File(p, names[p], system, _keys(p, pattern)) for p in paths), key=_natural)


def _tables(paths: Iterator[str], folder: str) -> Iterator[str]:
    for path in paths:
        if is_table(path) and not any(map(_hidden, PurePath(path).relative_to(folder).parts)):
            yield path


def _hidden(name: str) -> bool:
    """What tools leave beside the data: markers, checksums, temporary and lock files."""
    return name.startswith((".", "_", "~$"))


def _keys(path: str, pattern: str) -> tuple[tuple[str, str], ...]:
    named = PurePath(pattern).parts
    pairs = (part.partition("=") for part in PurePath(path).parts[:-1] if part not in named)
    return tuple((unquote(key), unquote(value)) for key, equals, value in pairs if equals)


def _natural(file: File) -> tuple[list[Any], str]:
    parts = re.split(r"([0-9]+)", file.path.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], file.path


def _nothing_at(pattern: str, folder: bool) -> InputError:
    if folder:
        return InputError(f"{pattern} holds no CSV, TSV, Parquet or xlsx file. Name the files.")
    return InputError(f"No file is named {pattern}, or matches it. Check the path.")


@cache
def _spooled_input() -> IO[bytes]:
    """Standard input in a temporary file, which lasts as long as the process."""
    spool = tempfile.NamedTemporaryFile(prefix="fewterms-")  # noqa: SIM115
    shutil.copyfileobj(sys.stdin.buffer, spool)
    spool.flush()
    return spool
