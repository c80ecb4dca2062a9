"""Commands that train and use models."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from fet_jax.cli import options
from fet_jax.cli.runtime import expect_preemption, start_jax


@click.command()
@click.option("--out", default="runs/demo", show_default=True, metavar="RUN")
def demo(out: str) -> None:
    """Run the whole job on a small built-in sample."""
    start_jax()
    from fet_jax.demo import run_demo

    result, typed = run_demo(out)
    _print_result(result)
    for text, mention in typed:
        marked = f"{text[: mention['start']]}[{mention['text']}]{text[mention['end'] :]}"
        click.echo(f"{marked:<64} {mention['labels'][-1]} ({mention['scores'][-1]:.2f})")


@click.command()
@options.data
@click.option("--out", required=True, metavar="RUN", help="The run's folder. If it holds this run, training resumes.")
@click.option("--config", "config_path", metavar="YAML", help="Settings that differ from the defaults.")
@click.option("--trusted", metavar="FILE", help="A small corpus with true labels, to train on beside DATA.")
@options.encoding
@options.settings
def train(data: str, out: str, config_path: str | None, settings: tuple[str, ...], **inputs: str | None) -> None:
    """Train a model, or resume a run."""
    expect_preemption()
    from fet_jax.config import load_config

    config = load_config(config_path, settings)
    is_leader = start_jax()
    from fet_jax import training

    result = training.train(data, out, config, **inputs)
    if is_leader:
        _print_result(result)


@click.command()
@click.argument("run")
@click.argument("file")
@options.split
@options.encoding
@options.as_json
def evaluate(run: str, file: str, split: str, encoding: str | None, as_json: bool) -> None:
    """Score a model on a labelled corpus."""
    is_leader = start_jax()
    from fet_jax import Typer, mesh
    from fet_jax.data.dataset import open_corpus

    scores = Typer.load(run, mesh.all_devices()).evaluate(open_corpus(file, split, encoding))
    if is_leader and as_json:
        options.print_json(scores)
    elif is_leader:
        click.echo(options.describe_scores(scores))


@click.command()
@click.argument("run")
@click.argument("file")
@options.split
@options.encoding
def predict(run: str, file: str, split: str, encoding: str | None) -> None:
    """Type a corpus's mentions, as JSON Lines. FILE may be - for standard input."""
    is_leader = start_jax()
    import msgspec

    from fet_jax import Typer, mesh
    from fet_jax.data.dataset import open_corpus

    for row in Typer.load(run, mesh.all_devices()).predict_corpus(open_corpus(file, split, encoding)):
        if is_leader:
            sys.stdout.buffer.write(msgspec.json.encode(row) + b"\n")
    sys.stdout.buffer.flush()


def _print_result(result: Mapping[str, Any]) -> None:
    click.echo(f"{result['steps']:,} steps at {result['train_mentions_per_s']:,.0f} mentions a second")
    for split in result["data"]:
        if result.get(split):
            click.echo(f"{split}: {options.describe_scores(result[split])}")
