"""Runs a model over tokenised mentions, and scores what it says."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from fet_jax import decoding, mesh, vat
from fet_jax.data.batches import inference_batches
from fet_jax.data.examples import Examples
from fet_jax.data.layouts import Arrays
from fet_jax.model import Model, Params
from fet_jax.taxonomy import Labels

# Tokens in a batch on each device: a CPU is fastest while activations stay in its cache.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 16_384


class Guesses(NamedTuple):
    """For each mention, the likeliest type, and the mass under it and under each ancestor."""

    best: np.ndarray
    mass: np.ndarray


class Predictor:
    """The compiled forward pass. Every process of the mesh must make the same calls."""

    def __init__(self, model: Model, devices: Mesh) -> None:
        self._model, self._devices = replace(model, params={}), devices  # the caller holds the weights
        self._paths = paths = model.taxonomy.paths()
        self._depths = (paths >= 0).sum(1)
        encoder = model.encoder()

        def forward(params: Params, inputs: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
            z = encoder.apply({"params": params["encoder"]}, inputs)
            return decoding.best_path(vat.linear_head(params["head"], z), jax.numpy.asarray(paths))  # type: ignore[arg-type]

        self._forward = jax.jit(forward, out_shardings=mesh.replicated(devices))

    def guess(self, params: Params, examples: Examples) -> Guesses:
        guesses = Guesses(
            np.zeros(len(examples), np.int32), np.zeros((len(examples), self._paths.shape[1]), np.float32)
        )
        if not len(examples):
            return guesses
        tokens = _CPU_TOKENS if jax.default_backend() == "cpu" else _ACCELERATOR_TOKENS
        tokens *= 4 if self._model.config.encoder.is_nfetc else 1
        batches = list(inference_batches(self._model.layout(examples), tokens, self._devices.size))

        def run(batch: tuple[np.ndarray, Arrays]) -> tuple[jax.Array, jax.Array]:
            outputs = self._forward(params, mesh.put(batch[1], mesh.split(self._devices)))
            return jax.block_until_ready(outputs) if side_by_side else outputs

        # On one CPU device, a second batch fills the cores while the first is in a serial stretch.
        # Several devices exchange data, and must all see the batches in one order.
        side_by_side = jax.default_backend() == "cpu" and self._devices.size == 1 and len(batches) > 1
        with ThreadPoolExecutor(2) as pool:
            results = [run(batches[0]), *(pool.map if side_by_side else map)(run, batches[1:])]
        for (mentions, _), outputs in zip(batches, jax.device_get(results), strict=True):
            for target, output in zip(guesses, outputs, strict=True):
                target[mentions] = output[: len(mentions)]
        return guesses

    def decide(self, guesses: Guesses, depth_threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Each mention's type, and how many levels above the likeliest type it is."""
        dropped = decoding.levels_to_drop(guesses.mass, self._depths[guesses.best], depth_threshold)
        return self._paths[guesses.best, dropped], dropped

    def outcomes(self, examples: Examples, guesses: Guesses, depth_threshold: float) -> Counter[tuple[Labels, Labels]]:
        """How many mentions had each pair of gold and predicted sets."""
        lineages = self._model.taxonomy.lineages
        pairs = Counter(
            zip(examples.label_set.tolist(), self.decide(guesses, depth_threshold)[0].tolist(), strict=True)
        )
        return Counter({(examples.label_sets[gold], lineages[guess]): n for (gold, guess), n in pairs.items()})
