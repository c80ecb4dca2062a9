"""Keeps a second job out of a live run."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import filelock
from etils import epath

from fet_jax import files
from fet_jax.errors import UserError

# A bucket has no locks, so its holder rewrites a file at this interval, and loses it after several silent ones.
_HEARTBEAT_SECONDS = 5.0
_MISSED_BEATS = 6

log = logging.getLogger(__name__)


@contextmanager
def hold(path: epath.Path) -> Iterator[None]:
    """Holds the lock for the block. A holder that is killed leaves nothing to clean up."""
    busy = UserError(f"another job is writing to {path.parent}")
    if files.is_remote(path):
        with lease(path, busy):
            yield
        return
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise busy from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def lease(path: epath.Path, busy: UserError) -> Iterator[None]:
    """A lock that needs only whole-file reads and writes. Raises `busy` if a live job holds it."""
    owner = f"{socket.gethostname()} {uuid.uuid4().hex}"
    released = threading.Event()

    def read() -> str:
        try:
            return path.read_text()
        except FileNotFoundError:
            return ""

    def beat() -> None:
        files.write_bytes(path, f"{owner} {time.time()}".encode())

    def keep_beating() -> None:
        while not released.wait(_HEARTBEAT_SECONDS):
            try:
                if not (holder := read()).startswith(owner) and holder:
                    log.error("error: %s", busy)
                    os._exit(1)  # at once: one more write could damage the other job's run
                beat()
            except Exception as error:  # gcsfs reports an outage with classes of its own
                log.warning("could not renew the lock on %s: %s", path.parent, error)

    if seen := read():
        log.info("waiting to see whether the job that locked %s is alive", path.parent)
        for _ in range(_MISSED_BEATS):
            time.sleep(_HEARTBEAT_SECONDS)
            if not (now := read()):
                break
            if now != seen:
                raise busy
    beat()
    time.sleep(_HEARTBEAT_SECONDS / 5)  # of two jobs that start together, the later write wins
    if not read().startswith(owner):
        raise busy
    heart = threading.Thread(target=keep_beating, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        path.unlink(missing_ok=True)
