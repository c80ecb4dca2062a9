"""Kills a run at random moments, and checks that it ends as an unbroken run does."""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

import click

from benchmarks import measure
from benchmarks.measure import FET_JAX
from fet_jax.cli import main, options


@click.command()
@click.argument("data")
@click.option("--kills", default=20, show_default=True)
@click.option("--seed", default=0, show_default=True)
@options.settings
def kills(data: str, kills: int, seed: int, settings: list[str]) -> None:
    """Train on DATA once unbroken, and once through SIGKILLs. Set train.checkpoint_every low."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        command = [*FET_JAX, "train", "--data", data, *settings, "--out"]
        measure.run([*command, Path(scratch, "fills-the-compilation-cache"), "train.max_steps=1"])
        whole = measure.run([*command, unbroken]).seconds
        start_up = json.loads((unbroken / "metrics.json").read_text())["seconds_to_first_step"]
        for number in range(1, kills + 1):
            with subprocess.Popen([*command, broken], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
                time.sleep(rng.uniform(0.7 * start_up, start_up + 2 * (whole - start_up) / kills))
                if job.poll() is not None:
                    raise SystemExit(f"the run ended by itself, with status {job.returncode}, before kill {number}")
                job.kill()
            click.echo(f"kill {number}: {' '.join(sorted(path.name for path in broken.glob('checkpoints/*')))}")
        measure.run([*command, broken])
        weights = {(run / "model/weights.safetensors").read_bytes() for run in (unbroken, broken)}
        histories = {str(json.loads((run / "metrics.json").read_text())["history"]) for run in (unbroken, broken)}
    if len(weights) > 1 or len(histories) > 1:
        raise SystemExit("the runs differ")
    click.echo(f"after {kills} kills, the weights and every epoch's loss and scores are identical")


if __name__ == "__main__":
    main(kills)
