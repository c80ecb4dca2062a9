"""Time and memory on generated corpora of growing size."""

import json
import tempfile
from pathlib import Path

import click
import msgspec
import numpy as np

from benchmarks import measure
from benchmarks.measure import FET_JAX
from fet_jax.cli import main

# Predicting millions of mentions with a real encoder takes hours on a CPU, and its memory would show nothing more.
_TINY = ["encoder.name=nfetc", "encoder.lstm_size=4", "encoder.word_size=4", "encoder.hidden_sizes=[]"]


def generate(path: Path, mentions: int) -> None:
    """Sentences of 10 to 45 words from a Zipf vocabulary, with two mentions each, over 88 types."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{number}" for number in range(500_000)], object)
    with path.open("wb") as file:
        for _ in range(mentions // 20_000):
            text = words[rng.zipf(1.2, (10_000, 45)) % len(words)].tolist()
            for tokens, (length, *types) in zip(
                text, rng.integers([10, 0, 0, 0], [46, 80, 80, 80], (10_000, 4)).tolist(), strict=True
            ):
                labels = [f"/t{number % 8}/s{number}" for number in types]
                spans = [{"start": 1, "end": 3, "labels": labels[:1]}, {"start": 6, "end": 7, "labels": labels[1:]}]
                file.write(msgspec.json.encode({"tokens": tokens[:length], "mentions": spans}) + b"\n")


@click.command()
@click.argument("sizes", type=int, nargs=-1)
def scale(sizes: list[int]) -> None:
    """Generate SIZES mentions (default: 250,000 and 2,500,000), then prepare, start training and predict."""
    click.echo("| mentions | prepare | train, to the first step | predict, tiny model |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        small, tiny = Path(scratch, "train.jsonl"), Path(scratch, "tiny")
        generate(small, 20_000)
        measure.run([*FET_JAX, "train", "--data", scratch, "--out", tiny, *_TINY, "train.max_steps=1"])
        for size in sizes or (250_000, 2_500_000):
            with tempfile.TemporaryDirectory() as folder:
                corpus, data, run = (Path(folder, name) for name in ("corpus.jsonl", "data", "run"))
                generate(corpus, size)
                prepare = measure.run([*FET_JAX, "prepare", "--train", corpus, "--out", data])
                train = measure.run([*FET_JAX, "train", "--data", data, "--out", run, "train.max_steps=1"])
                metrics = json.loads((run / "metrics.json").read_text())
                train = train._replace(seconds=metrics["seconds_to_first_step"])
                predict = measure.run([*FET_JAX, "predict", tiny, corpus], keep_output=False)
                cells = " | ".join(
                    f"{usage.seconds:.1f} s, {usage.peak_gb:.2f} GB" for usage in (prepare, train, predict)
                )
                click.echo(f"| {metrics['data']['train']['mentions']:,} | {cells} |")


if __name__ == "__main__":
    main(scale)
