"""SIGTERM, which is how a preemption is announced."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_STATUS = 75  # EX_TEMPFAIL in sysexits.h: "run me again"

# Set when this process has had the notice, and training has yet to act on it.
noticed = threading.Event()


class Preempted(BaseException):
    """Training stopped early, with its state saved. The same call continues it.

    Like KeyboardInterrupt, it is not an Exception, which a library on the way up might swallow.
    """


@contextmanager
def deferred() -> Iterator[None]:
    """In the block, SIGTERM sets `noticed` in place of ending the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: noticed.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
