"""Chooses the epoch and fits the decoding on dev, and keeps the chosen model on disk."""

from dataclasses import replace

import jax
import numpy as np
from etils import epath

from fet_jax import cluster, metrics, model
from fet_jax.data.examples import Examples
from fet_jax.inference import Predictor
from fet_jax.model import Model, Params
from fet_jax.taxonomy import Taxonomy, terminals

_DEPTH_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)
_PRIOR_DISCOUNTS = (0.0, 0.25, 0.5, 0.75)


def log_prior(train: Examples, taxonomy: Taxonomy) -> np.ndarray:
    """How common each type is as a terminal, with a noisy mention shared among its own."""
    counts = np.ones(len(taxonomy), np.float32)
    for labels, mentions in zip(train.label_sets, np.bincount(train.label_set), strict=True):
        ends = [taxonomy.index[path] for path in terminals(labels)]
        counts[ends] += mentions / len(ends)
    return np.log(counts / counts.sum())


def without_discount(trained: Model) -> Model:
    """The model with the head that it was trained to, before its prior discount was folded in."""
    shift = trained.fit["prior_discount"] * np.array(trained.fit["log_prior"], np.float32)
    head = trained.params["head"]
    return replace(trained, params=trained.params | {"head": head | {"bias": head["bias"] + shift}})


class BestModel:
    """The folder is the only record of the best so far, so a resumed run cannot disagree with it."""

    def __init__(self, start: Model, folder: epath.Path, predictor: Predictor, dev: Examples | None) -> None:
        self._start, self._prior = replace(start, params={}), np.array(start.fit["log_prior"], np.float32)
        self._folder, self._predictor, self._dev = folder, predictor, dev
        self._best = model.load(folder).fit.get("dev") if (folder / model.MANIFEST).exists() else None

    @property
    def has_scores(self) -> bool:
        return self._best is not None

    def consider(self, step: int, params: Params) -> dict[str, float] | None:
        """Saves these parameters if they are the best on dev, or if there is no dev. Returns their scores."""
        settings, head = self._start.config.train, jax.device_get(params["head"])
        options = None if settings.decoding == "fitted" else 1
        discount, threshold, scores = self._start.fit.get("prior_discount", 0.0), self._start.depth_threshold, None
        # Of equal scores the first is taken, so each list starts with leaving things alone.
        heads = {d: head | {"bias": head["bias"] - d * self._prior} for d in (discount, *_PRIOR_DISCOUNTS)[:options]}
        thresholds = (threshold, *_DEPTH_THRESHOLDS)[:options]
        if dev := self._dev:
            all_guesses = self._predictor.guess_with_each(list(heads.values()), params, dev)
            tried = {
                (discount, threshold): metrics.scores(self._predictor.outcomes(dev, guesses, threshold))
                for discount, guesses in zip(heads, all_guesses, strict=True)
                for threshold in thresholds
            }
            (discount, threshold), scores = max(tried.items(), key=lambda item: item[1][settings.select_by])
        # Of equal epochs the later is kept, for it has settled further.
        if scores is None or self._best is None or scores[settings.select_by] >= self._best[settings.select_by]:
            self._best = scores
            if cluster.is_leader():
                fit = {"step": step, "prior_discount": discount, "depth_threshold": threshold, "dev": scores}
                weights = jax.device_get(params) | {"head": heads[discount]}
                model.save(replace(self._start, params=weights, fit=self._start.fit | fit), self._folder)
        return scores
