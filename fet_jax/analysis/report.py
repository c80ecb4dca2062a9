"""One offline HTML page about one run or several."""

import os
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2

from fet_jax import files
from fet_jax.analysis import findings, plots
from fet_jax.config import flatten
from fet_jax.data.dataset import open_corpus
from fet_jax.errors import UserError
from fet_jax.training import run_folder
from fet_jax.typer import Typer


def report(
    runs: Sequence[files.PathLike],
    out: files.PathLike,
    *,
    data: files.PathLike | None = None,
    split: str | None = None,
    encoding: str | None = None,
) -> None:
    """`data` defaults to where each run was trained from. `split` defaults to dev, which is the one to learn from."""
    folders = [files.resolve(run) for run in runs]
    shared = os.path.commonpath([str(folder.parent) for folder in folders]).count("/")
    sections: dict[str, Any] = {}
    histories, settings = {}, {}
    for folder in folders:
        if not (folder / run_folder.METRICS).exists():
            raise UserError(f"{folder} is not a finished run")
        name = "/".join(str(folder).split("/")[shared + 1 :])
        record = files.read_manifest(folder / run_folder.MANIFEST, run_folder.FORMAT, run_folder.VERSION)
        source = data or record["data_folder"]
        if not files.resolve(source).is_dir():
            raise UserError(f"the data folder {source} is not there; name it with --data")
        scored = split or next(name for name in ("dev", "test", "train") if name in record["data"])
        typer = Typer.load(folder)
        sections[name] = {
            "split": scored,
            "found": findings.examine(typer, open_corpus(source, scored, encoding)),
            "suspects": findings.suspects(typer, open_corpus(source, "train", encoding)),
        }
        histories[name] = files.read_json(folder / run_folder.METRICS)["history"]
        settings[name] = dict(flatten(record["config"]))

    keys = next(iter(settings.values()))
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(template).render(
        sections=sections,
        settings=settings,
        differing=[key for key in keys if len({str(run.get(key)) for run in settings.values()}) > 1],
        curves=plots.learning_curves(histories),
        smoothness=plots.smoothness({name: section["found"] for name, section in sections.items()}),
        neighbours=findings.NEIGHBOURS,
        radius=findings.LDS_RADIUS,
    )
    files.write_bytes(files.resolve(out), page.encode())
