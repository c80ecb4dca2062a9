"""Chooses the epoch and the depth threshold on dev, and keeps the chosen model on disk."""

from dataclasses import replace

import jax
from etils import epath

from fet_jax import cluster, metrics, model
from fet_jax.data.examples import Examples
from fet_jax.inference import Predictor
from fet_jax.model import Model, Params

_DEPTH_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)


class BestModel:
    """The folder is the only record of the best so far, so a resumed run cannot disagree with it."""

    def __init__(self, start: Model, folder: epath.Path, predictor: Predictor, dev: Examples | None) -> None:
        self._start, self._folder, self._predictor, self._dev = replace(start, params={}), folder, predictor, dev
        self._best = model.load(folder).fit.get("dev") if (folder / model.MANIFEST).exists() else None

    def consider(self, step: int, params: Params) -> dict[str, float] | None:
        """Saves these parameters if they are the best on dev, or if there is no dev. Returns their scores."""
        settings = self._start.config.train
        threshold, scores = 0.0, None
        if self._dev:
            guesses = self._predictor.guess(params, self._dev)
            tried = {
                threshold: metrics.scores(self._predictor.outcomes(self._dev, guesses, threshold))
                for threshold in (_DEPTH_THRESHOLDS if settings.fit_depth else [0.0])
            }
            threshold, scores = max(tried.items(), key=lambda item: item[1][settings.select_by])
        if scores is None or self._best is None or scores[settings.select_by] > self._best[settings.select_by]:
            self._best = scores
            if cluster.is_leader():
                fit = {"step": step, "depth_threshold": threshold, "dev": scores}
                model.save(replace(self._start, params=jax.device_get(params), fit=fit), self._folder)
        return scores
