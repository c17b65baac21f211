"""Keep an output from replacing one of the files that it is made from."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fewterms.data.files import find_files
from fewterms.data.sources import Source, is_query
from fewterms.errors import InputError


def refuse_overwriting(path: str | os.PathLike[str], sources: Any) -> None:
    """Raise an error if ``path`` is, under any name, a file of these sources."""
    target = Path(path).expanduser()
    if target.is_file() and any(os.path.exists(f) and target.samefile(f) for f in _files(sources)):
        raise InputError(f"{path} is an input too. Write to another file.")


def _files(data: Any) -> Iterator[str]:
    if isinstance(data, Source):
        yield from _files(data.source)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _files(item)
    elif is_query(data):
        yield data.database.location
    elif isinstance(data, str | os.PathLike):
        name = os.fspath(data)
        if name == "-":
            yield "/dev/stdin"
        elif "://" in name:
            yield name.partition(":///")[2]  # a database in a file
        else:
            yield from (file.path for file in find_files(name))
