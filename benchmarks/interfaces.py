"""Times each command and Python call, on a small input and a large one."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import jax
import numpy as np

from benchmarks import measure
from benchmarks.measure import FET_JAX
from fet_jax import Typer, vat
from fet_jax.cli import main

_SENTENCES = {
    "short": "Ford hired Ann Lee.",
    "long": "Ford said on Monday that it had hired Ann Lee, a former adviser to the Bank of England, to lead a review "
    "of the plants in Europe that its board fears it may have to close before the end of next year.",
}


@click.command()
@click.argument("run")
@click.argument("corpora", nargs=-1, metavar="FILE...")
@click.option("--predict/--no-predict", default=True, help="Whether to time the commands that run the model.")
def interfaces(run: str, corpora: list[str], predict: bool) -> None:
    """Time the commands on each FILE, and the Python calls, with the model of RUN. Times include start-up."""
    click.echo(f"--help: {measure.median_seconds(lambda: measure.run([*FET_JAX, '--help']), 5):.2f} s")
    for corpus in corpora:
        mentions = json.loads(measure.run([*FET_JAX, "inspect", corpus, "--json"]).output)["mentions"]
        with tempfile.TemporaryDirectory() as scratch:
            commands = [["inspect", corpus], ["prepare", "--train", corpus, "--out", scratch]]
            commands += [["evaluate", run, corpus], ["predict", run, corpus]] if predict else []
            for command in commands:
                usage = measure.run([*FET_JAX, *command], keep_output=False)
                speed = f"{mentions / usage.seconds:,.0f} a second"
                click.echo(f"{command[0]} {Path(corpus).name}, {mentions:,} mentions: {usage.seconds:.2f} s, {speed}")

    typer = Typer.load(run)
    for name, text in _SENTENCES.items():
        seconds = measure.median_seconds(lambda text=text: typer.predict(text, [(0, 4)]), 100)  # type: ignore[misc]
        click.echo(f"Typer.predict, one {name} sentence: {1000 * seconds:.1f} ms")
    for rows in (32, 4096):
        click.echo(f"jit(vat.lds), {rows} x 768 x 89: {1000 * _lds_seconds(rows, jax.jit(vat.lds)):.2f} ms")
        click.echo(f"vat.lds, {rows} x 768 x 89: {1000 * _lds_seconds(rows, vat.lds):.2f} ms")


def _lds_seconds(rows: int, lds: Callable[..., jax.Array]) -> float:
    rng = np.random.default_rng(0)
    params = {"kernel": rng.normal(0, 0.04, (768, 89)), "bias": np.zeros(89)}
    arguments = jax.device_put((params, rng.normal(size=(rows, 768)), rng.random((rows, 89)) < 0.05))
    return measure.median_seconds(lambda: lds(*arguments).block_until_ready(), 20)


if __name__ == "__main__":
    main(interfaces)
