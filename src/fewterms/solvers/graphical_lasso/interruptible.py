"""Ctrl-C during a kernel call that can't be cut into short ones."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from fewterms.threads import checkpoint, settle

Result = TypeVar("Result")

_POLL = 0.1  # seconds


def interruptible(call: Callable[[], Result], long: bool) -> Result:
    """Call a kernel: if it is ``long``, on a thread of its own.

    After Ctrl-C that thread finishes its call unheeded, and doesn't keep the process alive. So the
    call must not use BLAS, which unmaps its memory at exit.
    """
    checkpoint()
    if not long:
        return call()
    outcome: Future[Result] = Future()
    threading.Thread(target=settle, args=(outcome, call), daemon=True).start()
    while not wait([outcome], _POLL).done:
        checkpoint()
    return outcome.result()
