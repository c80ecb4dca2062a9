"""A training job, from the data's path to metrics.json."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from etils import epath

from fet_jax import cluster, files, mesh, metrics
from fet_jax import model as models
from fet_jax.config import Config
from fet_jax.data.batches import TrainingBatches
from fet_jax.data.dataset import open_dataset
from fet_jax.errors import UserError
from fet_jax.inference import Predictor
from fet_jax.taxonomy import Taxonomy
from fet_jax.training import initial, lock, loop, run_folder
from fet_jax.training.reading import read_split
from fet_jax.training.selection import BestModel

log = logging.getLogger(__name__)


def train(
    data: files.PathLike, out: files.PathLike, config: Config | None = None, *, encoding: str | None = None
) -> dict[str, Any]:
    """Trains on `data` into the run folder `out`, or resumes the run there. Returns what metrics.json holds."""
    started = time.monotonic()
    folder, devices = files.resolve(out), mesh.all_devices()
    run_folder.refuse_foreign(folder)
    splits = open_dataset(data, encoding)
    if "train" not in splits:
        raise UserError(f"{data} has no train split: expected a file such as train.jsonl")
    model = initial.load_encoder(config or Config(), splits, encoding)
    settings = model.config.train
    assert settings.batch_size is not None

    reading = time.monotonic()
    examples = {name: read_split(split, model.tokenizer) for name, split in splits.items()}
    train_examples = examples.pop("train")
    taxonomy = Taxonomy(path for labels in train_examples.label_sets for path in labels)
    batches = TrainingBatches(
        train_examples,
        model.layout(train_examples, max_mentions=min(settings.batch_size, 32)),
        taxonomy,
        size=settings.batch_size,
        seed=model.config.seed,
        devices=devices.size,
        parts=settings.accumulate,
    )
    reading_seconds = time.monotonic() - reading
    model = initial.add_head(model, taxonomy)
    counts = {name: len(split) for name, split in ({"train": train_examples} | examples).items()}
    sources = {name: {"name": s.name, "mentions": counts[name], "sha256": s.sha256} for name, s in splits.items()}

    with ExitStack() as held:
        _claim(folder, run_folder.describe(model, sources), held)
        log.info(
            "%d mentions of %d types, on %d %s device(s)", counts["train"], len(taxonomy), devices.size, mesh.kind()
        )
        if "dev" not in examples:
            log.warning("there is no dev split, so the last epoch is kept")
        predictor = Predictor(model, devices)
        best = BestModel(model, folder / run_folder.MODEL, predictor, examples.get("dev"))
        record = loop.fit(model, batches, best, folder, devices)
        if record["first_step_at"] is None and _reports_step(folder, record["steps"]):
            return files.read_json(folder / run_folder.METRICS)

        cluster.wait_for_all("model saved")
        chosen = models.load(folder)
        params = mesh.put(chosen.params, mesh.replicated(devices))
        result: dict[str, Any] = {"dev": None, "test": None}
        for name, split in examples.items():
            outcomes = predictor.outcomes(split, predictor.guess(params, split), chosen.depth_threshold)
            result[name] = metrics.report(outcomes, taxonomy)
        result |= {
            "steps": record["steps"],
            "best_step": chosen.fit["step"],
            "depth_threshold": chosen.depth_threshold,
            "train_mentions_per_s": record["timed_mentions"] / (record["seconds"] + reading_seconds),
            "seconds_to_first_step": record["first_step_at"] and record["first_step_at"] - started,
            "devices": f"{devices.size} x {mesh.kind()}",
            "data": sources,
            "history": record["history"],
        }
        if cluster.is_leader():
            files.write_json(folder / run_folder.METRICS, result)
        cluster.wait_for_all("metrics written")
    return result


def _claim(folder: epath.Path, description: Mapping[str, Any], held: ExitStack) -> None:
    """Locks the folder until `held` closes, and records the run in it."""
    if cluster.is_leader():
        folder.mkdir(parents=True, exist_ok=True)
        held.enter_context(lock.hold(folder / run_folder.LOCK))
        run_folder.refuse_different(folder, description)
        files.write_json(folder / run_folder.MANIFEST, description)
    cluster.wait_for_all("run claimed")
    if not (folder / run_folder.MANIFEST).exists():
        raise UserError(f"{folder} is not shared by all hosts; put the run on gs:// or a shared file system")
    run_folder.refuse_different(folder, description)


def _reports_step(folder: epath.Path, step: int) -> bool:
    path = folder / run_folder.METRICS
    return path.exists() and files.read_json(path)["steps"] == step
