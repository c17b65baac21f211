import _thread
import threading

import pytest

from fewterms.solvers.graphical_lasso.interruptible import interruptible


def test_ctrl_c_does_not_wait_for_the_call():
    released, finished = threading.Event(), threading.Event()

    def call():
        _thread.interrupt_main()
        released.wait(30)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        interruptible(call, long=True)
    assert not finished.is_set()
    released.set()


def test_results_and_errors_come_back():
    assert interruptible(lambda: 3, long=True) == 3
    with pytest.raises(ZeroDivisionError):
        interruptible(lambda: 1 / 0, long=True)
