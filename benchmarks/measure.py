"""Times commands and calls."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

FET_JAX = [sys.executable, "-m", "fet_jax"]
# fet-jax sets these for itself. They speed PyTorch up too, so it gets them.
REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_ARENA_MAX": "1"}


class Usage(NamedTuple):
    output: str
    seconds: float
    peak_gb: float


def run(command: Sequence[Any], environment: Mapping[str, str] | None = None, *, keep_output: bool = True) -> Usage:
    """Runs a command in a process of its own, so that its time includes start-up and its memory is its own."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        variables = {**os.environ, **(environment or {}), "LAUNCHED_AT": str(time.time())}
        started = time.perf_counter()
        stdout = output if keep_output else subprocess.DEVNULL
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=log, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        output.seek(0)
        log.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
        return Usage(output.read(), seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))


def since_launch() -> float:
    """In a process that `run` started."""
    return time.time() - float(os.environ["LAUNCHED_AT"])


def seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def median_seconds(call: Callable[[], Any], repeats: int) -> float:
    """After one call to warm up."""
    call()
    return statistics.median(seconds(call) for _ in range(repeats))
