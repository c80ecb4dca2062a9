"""The whole job on a built-in sample, with no download: noisy labels in, typed sentences out."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from fet_jax import files, training
from fet_jax.config import Config
from fet_jax.demo.sample import write_sample
from fet_jax.typer import Typer

SETTINGS = {
    "encoder": {"name": "nfetc", "word_size": 32, "lstm_size": 48, "hidden_sizes": [48]},
    "loss": {"hide_names": 0},
    "train": {"batch_size": 32, "epochs": 12, "learning_rate": 0.01},
}
_SHOWN = (
    ("Jordan scored a late goal in the match.", "Jordan"),
    ("Jordan signed a treaty and closed its border.", "Jordan"),
    ("Heavy rain fell and the Jordan burst its banks.", "Jordan"),
    ("Analysts expect shares of Amazon to double.", "Amazon"),
    ("They paddled down the Amazon.", "Amazon"),
    ("Paris sang her songs at the concert.", "Paris"),
    ("The mayor of Paris will close the streets.", "Paris"),
)

log = logging.getLogger(__name__)


def run_demo(out: files.PathLike) -> tuple[dict[str, Any], list[tuple[str, dict[str, Any]]]]:
    """Trains into `out`. Returns the metrics, and a few new sentences with their typed mention."""
    log.info("training on a model-written sample, in which ambiguous names carry all their dictionary types")
    with tempfile.TemporaryDirectory() as data:
        write_sample(Path(data))
        result = training.train(data, out, Config().updated(SETTINGS))
    typer = Typer.load(out)
    spans = [(text, (text.index(name), text.index(name) + len(name))) for text, name in _SHOWN]
    return result, [(text, typer.predict(text, [span])[0]) for text, span in spans]
