"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fewterms.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the file's place only if the block ends without an error."""
    target = Path(path).expanduser()
    draft = None
    try:
        if target.exists() and not target.is_file():  # a device or a pipe can't be replaced
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Can't write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error
    finally:
        if draft is not None and draft.exists():
            draft.unlink()
