import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import safetensors.numpy

from fet_jax.config import load_config

ROOT = Path(__file__).parents[1]
FET_JAX = [sys.executable, "-m", "fet_jax"]
TINY_NFETC = (
    "loss.hide_names=0",
    "encoder.word_size=8",
    "encoder.lstm_size=8",
    "encoder.position_size=4",
    "encoder.hidden_sizes=[8]",
)


def tiny_settings(encoder, *settings):
    common = (f"encoder.name={encoder}", "train.batch_size=16", "train.learning_rate=0.01", "train.precision=float32")
    return [*common, *(TINY_NFETC if encoder == "nfetc" else ()), *settings]


def tiny_config(encoder, *settings):
    return load_config(None, tiny_settings(encoder, *settings))


def start(*command, env=None, **options):
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    pipe = subprocess.PIPE
    return subprocess.Popen(list(map(str, command)), env=environment, stdout=pipe, stderr=pipe, text=True, **options)


def finish(process, status=0, timeout=240):
    try:
        output, log = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        raise
    assert status is None or process.returncode == status, log
    return output, log


def wait_until(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def row(text, *mentions, **other):
    spans = [{"start": start, "end": end, "labels": labels} for start, end, *labels in mentions]
    return {"tokens": text.split(), "mentions": spans, **other}


def read_metrics(run):
    return json.loads((run / "metrics.json").read_text())


def losses(metrics):
    return [epoch["loss"] for epoch in metrics["history"]]


def assert_same_weights(run, other):
    first, second = (safetensors.numpy.load_file(folder / "model/weights.safetensors") for folder in (run, other))
    np.testing.assert_equal(first, second)
