import json
import logging
import os
import string
import sys
import tempfile
from pathlib import Path

# Before JAX loads. Subprocesses inherit these, and so share compiled programs with this process.
os.environ["HF_HUB_OFFLINE"] = "0" if os.environ.get("FET_JAX_TEST_HUB") else "1"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name

import hypothesis
import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from helpers import tiny_config, write_rows

from fet_jax import Typer, training
from fet_jax.cli import main
from fet_jax.demo.sample import write_sample
from fet_jax.labelling import label

hypothesis.settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The demo's files, and a train split of 203 mentions from its text and dictionary."""
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    label(folder / "text.txt", folder / "names.tsv", folder / "labelled.jsonl")
    rows = [row for row in map(json.loads, (folder / "labelled.jsonl").open()) if len(row["mentions"]) == 1]
    write_rows(folder / "train.jsonl", rows[:203])
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, sample):
    """A two-layer BERT with random weights, stored as the hub stores old checkpoints."""
    folder = tmp_path_factory.mktemp("bert")
    words = {word.lower() for line in (sample / "train.jsonl").open() for word in json.loads(line)["tokens"]}
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    pieces = list(dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters), *sorted(words)]))
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizers.BertWordPieceTokenizer(vocabulary).save(str(folder / "tokenizer.json"))
    config = {"model_type": "bert", "vocab_size": len(pieces), "hidden_size": 32, "num_hidden_layers": 2}
    config |= {"num_attention_heads": 2, "intermediate_size": 48, "max_position_embeddings": 128}
    (folder / "config.json").write_text(json.dumps(config))

    rng, tensors = np.random.default_rng(0), {}
    for name, rows in (("word", len(pieces)), ("position", 128), ("token_type", 2)):
        tensors[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, 1 if name == "word" else 0.3, (rows, 32))
    norms = ["embeddings"]
    shapes = {f"attention.self.{name}": (32, 32) for name in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (32, 32), "intermediate.dense": (48, 32), "output.dense": (32, 48)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name, shape in shapes.items():
            tensors[f"{layer}.{name}.weight"] = rng.normal(0, 0.1, shape)
            tensors[f"{layer}.{name}.bias"] = rng.normal(0, 0.05, shape[0])
    for name in norms:
        tensors[f"{name}.LayerNorm.gamma"] = rng.normal(1, 0.1, 32)
        tensors[f"{name}.LayerNorm.beta"] = rng.normal(0, 0.1, 32)
    stored = {f"bert.{name}": tensor.astype(np.float32) for name, tensor in tensors.items()}
    safetensors.numpy.save_file(stored, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="session")
def run(tmp_path_factory, sample, tiny_bert):
    folder = tmp_path_factory.mktemp("run")
    training.train(sample, folder, tiny_config(tiny_bert, "train.epochs=12"))
    return folder


@pytest.fixture(scope="session")
def typer(run):
    return Typer.load(run)


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs a command in this process, and gives its exit status, output and log."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["fet-jax", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        logging.getLogger("fet_jax").handlers.clear()  # they write to this test's captured stream
        return (stop.value.code, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("FET_JAX_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public corpora are not here; set FET_JAX_TEST_DATA to their folder")
    return folder
