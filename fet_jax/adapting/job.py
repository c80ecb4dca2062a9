"""Labels new text with the old model's help, and trains on it beside the old data."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from fet_jax import cluster, files, hub, model, scoring
from fet_jax.adapting.candidates import candidates
from fet_jax.corpus import Mention, Sentence, chunks, labelled, sample
from fet_jax.data.dataset import Split, in_memory, open_dataset, open_file, read_text
from fet_jax.errors import UserError
from fet_jax.labelling.table import read_entries
from fet_jax.neural import NeuralTagger
from fet_jax.taxonomy import Labels, with_ancestors
from fet_jax.training import run_folder
from fet_jax.training.job import train_on

_FEWEST_OLD_SENTENCES = 1000

log = logging.getLogger(__name__)


def adapt(
    run: files.PathLike,
    unlabelled: files.PathLike,
    out: files.PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    dev: files.PathLike | None = None,
    data: files.PathLike | None = None,
    kb: files.PathLike | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Trains a copy of `run`'s model into the run folder `out`, or resumes that. Labels in `unlabelled` are ignored.

    Returns the new run's metrics. With `dev`, `before` has the old model's scores, and `best_step` is 0 if the old
    weights were kept. `data` is the old training data, if it is not where the run left it.
    """
    source, target = files.resolve(hub.locate(run)), files.resolve(out)
    if source == target or source in target.parents or target in source.parents:
        raise UserError(f"--out must be apart from {run}, which is never changed")
    run_folder.refuse_foreign(target)
    old = model.load(source)
    if data is None and (source / run_folder.MANIFEST).exists():
        data = run_folder.read_description(source)["data_folder"]
    splits = open_dataset(data, encoding) if data and files.resolve(data).is_dir() else {}
    if "train" not in splits:
        raise UserError(f"adapting trains on the old data too; name the folder that {run} was trained on with --data")
    held_out = {"dev": open_file(dev, encoding)} if dev else {}
    dictionary = read_entries(kb, encoding) if kb else ()
    text, folder = read_text(unlabelled, encoding), str(files.resolve(data or ""))
    return update(old, splits["train"], text, out, settings, held_out, dictionary, folder)


def update(
    old: model.Model,
    old_data: Iterable[Sentence],
    text: Iterable[Sentence],
    out: files.PathLike,
    settings: Mapping[str, Any] | None = None,
    held_out: Mapping[str, Split] | None = None,
    dictionary: Iterable[tuple[str, Labels]] = (),
    data_folder: str = "",
) -> dict[str, Any]:
    """`adapt`, for a model and sentences that are already open."""
    assert old.config.train.learning_rate is not None
    recipe = {"train": {"epochs": 1, "max_steps": None, "learning_rate": old.config.train.learning_rate / 4}}
    config = old.config.updated(recipe | {"loss.clean_only": 0, "loss.hide_names": 0.15}).updated(settings or {})
    if config.encoder != old.config.encoder or bool(config.detect.weight) != old.finds_names:
        raise UserError("adapting keeps the old network, so it cannot change encoder.* or switch the detector")
    tagger, held_out = NeuralTagger(old), held_out or {}
    before = {name: scoring.evaluate(tagger, split) for name, split in held_out.items()}
    new = _labelled_by_guess(tagger, list(_with_mentions(tagger, text)), dictionary)
    if not new:
        raise UserError("the unlabelled text has no name that the model can narrow down to a few types")
    replayed = sample(labelled(old_data), max(len(new), _FEWEST_OLD_SENTENCES), config.seed)
    if unknown := {path for row in replayed for m in row.mentions for path in m.labels} - set(old.taxonomy.types):
        raise UserError(f"the model was not trained on this data, which has the type {min(unknown)}; see --data")
    log.info("%d new sentences, beside %d old ones", len(new), len(replayed))
    del tagger  # frees its copy of the weights
    start = replace(old, fit={key: value for key, value in old.fit.items() if key != "scores"})
    result = train_on({"train": in_memory("old and new", replayed + new), **held_out}, out, config, data_folder, start)
    result["before"] = before.get("dev")
    if before and result["dev"][config.train.select_by] < before["dev"][config.train.select_by]:
        result |= {"rejected": result["dev"], "dev": before["dev"], "best_step": 0}
        result |= {key: old.fit.get(key) for key in old.fit.keys() & result.keys() - {"dev"}}
        if cluster.is_leader():
            model.save(old, files.resolve(out) / run_folder.MODEL)
    if cluster.is_leader():
        files.write_json(files.resolve(out) / files.METRICS, result)
    return result


def _with_mentions(tagger: NeuralTagger, text: Iterable[Sentence]) -> Iterator[Sentence]:
    """The sentences that have a name, without labels. In raw ones the model finds the names."""
    for chunk in chunks(text):
        raw = [row.tokens for row in chunk if row.marks == "none"]
        if raw and not tagger.finds_names:
            raise UserError("this model cannot find names, so the unlabelled text needs spans: rows with `mentions`")
        found = iter(tagger.find(raw))
        for row in chunk:
            spans: Sequence[Any] = next(found) if row.marks == "none" else row.mentions
            if spans:
                marks = "some" if row.marks == "none" else row.marks
                yield Sentence(row.tokens, [Mention(span.start, span.end) for span in spans], marks=marks)


def _labelled_by_guess(
    tagger: NeuralTagger, sentences: Sequence[Sentence], dictionary: Iterable[tuple[str, Labels]]
) -> list[Sentence]:
    mentions = [mention for sentence in sentences for mention in sentence.mentions]
    if not mentions:
        return []
    numbers: dict[str, int] = defaultdict(count().__next__)
    names = np.array([numbers["".join(s.tokens[m.start : m.end])] for s in sentences for m in s.mentions])
    taxonomy = tagger.taxonomy
    listed = np.zeros((len(numbers), len(taxonomy)), bool)
    for name, labels in dictionary:
        if (number := numbers.get("".join(name.split()))) is not None:
            listed[number, [taxonomy.index[path] for path in labels if path in taxonomy.index]] = True
    posteriors = np.concatenate([tagger.posteriors(chunk) for chunk in chunks(sentences)])
    for mention, mask in zip(mentions, candidates(posteriors, names, listed[names]), strict=True):
        mention.labels = with_ancestors(tuple(taxonomy.types[number] for number in np.flatnonzero(mask)))
    return [sentence for sentence in sentences if any(mention.labels for mention in sentence.mentions)]
