"""Sets up a command's process for computing."""

import logging
import os
import signal
import sys

from fet_jax.errors import Preempted


def start_jax() -> bool:
    """Says whether this process is the one that prints."""
    import jax

    from fet_jax import cluster, mesh

    mesh.keep_freed_memory()
    mesh.cache_compilations()
    cluster.join()
    if jax.distributed.is_initialized():
        # The CPU's collectives announce themselves on standard output, which is for results alone.
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    if not cluster.is_leader():
        logging.getLogger("fet_jax").setLevel(logging.ERROR)
    return cluster.is_leader()


def expect_preemption() -> None:
    """Makes a SIGTERM outside the training loop, when there is no state to save, also mean "run me again"."""

    def stop(*_: object) -> None:
        raise Preempted("stopped; the same command continues")

    signal.signal(signal.SIGTERM, stop)
