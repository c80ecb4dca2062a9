"""Finding and typing names in raw text, against a transformers pipeline; and what the detector costs in training."""

import json
import statistics
import sys
import tempfile
from itertools import islice
from typing import Any

import click

from benchmarks import measure
from benchmarks.measure import FET_JAX, REUSE_MEMORY
from fet_jax.cli import main
from fet_jax.data.dataset import read_text


@click.command()
@click.argument("run")
@click.argument("file")
@click.option("--sentences", default=1000, show_default=True)
@click.option("--data", help="Also time training on this folder, with the detector and without.")
@click.option("--steps", default=40, show_default=True)
@click.option("--repeats", default=3, show_default=True)
@click.option("--side", hidden=True)
def finding(run: str, file: str, sentences: int, data: str | None, steps: int, repeats: int, side: str | None) -> None:
    """Time the model of RUN on the sentences of FILE, joined into strings. Each side runs in a process of its own."""
    if side:
        texts = [" ".join(row.tokens) for row in islice(read_text(file), sentences)]
        click.echo(json.dumps((_ours if side == "ours" else _pipelines)(run, texts)))
        return
    speeds: dict[str, list[float]] = {}
    command = [sys.executable, "-m", "benchmarks.finding", run, file, "--sentences", sentences, "--side"]
    for _ in range(repeats):
        turn: dict[str, float] = {}
        for each, environment in (("theirs", REUSE_MEMORY), ("ours", {})):
            turn |= json.loads(measure.run([*command, each], environment).output.splitlines()[-1])
        for weight in (1, 0) if data else ():
            with tempfile.TemporaryDirectory() as out:
                settings = f"train.max_steps={steps + 1}", f"detect.weight={weight}"
                measure.run([*FET_JAX, "train", "--data", data, "--out", out, *settings])
                with open(f"{out}/metrics.json") as metrics:
                    turn[f"train, {settings[1]}, mentions"] = json.load(metrics)["train_mentions_per_s"]
        for name, speed in turn.items():
            speeds.setdefault(name, []).append(speed)
    for name, values in speeds.items():
        click.echo(f"{name} a second: {statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})")


def _ours(run: str, texts: list[str]) -> dict[str, float]:
    from fet_jax import Typer
    from fet_jax.cli.runtime import start_jax

    start_jax()
    typer = Typer.load(run)
    return {"fet_jax, sentences": len(texts) / measure.median_seconds(lambda: list(typer.predict_texts(texts)), 1)}


def _pipelines(run: str, texts: list[str]) -> dict[str, float]:
    """The same encoder with an untrained head that says O everywhere, which spares it the grouping of names."""
    import torch
    import transformers

    with open(f"{run}/run.json") as file:
        described: dict[str, Any] = json.load(file)
    name = described["config"]["encoder"]["name"]
    tags = ["O", *(f"{prefix}-{path}" for path in described["types"] for prefix in "BI")]
    texts, speeds = sorted(texts, key=len), {}
    for dtype in (torch.float32, torch.bfloat16):
        network = transformers.AutoModelForTokenClassification.from_pretrained(
            name, id2label=dict(enumerate(tags)), dtype=dtype
        )
        network.classifier.bias.data[0] = 100
        tagger = transformers.pipeline("token-classification", network, tokenizer=name, aggregation_strategy="simple")
        tagger(texts[:: len(texts) // 64 + 1], batch_size=64)
        seconds = measure.seconds(lambda tagger=tagger: tagger(texts, batch_size=64))  # type: ignore[misc]
        speeds[f"pipeline in {dtype}, sentences"] = len(texts) / seconds
    return speeds


if __name__ == "__main__":
    main(finding)
