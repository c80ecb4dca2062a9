"""Runs a model over tokenised mentions, and scores what it says."""

from collections import Counter, deque
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from fet_jax import decoding, mesh, vat
from fet_jax.data.batches import inference_batches
from fet_jax.data.examples import Examples
from fet_jax.model import Model, Params
from fet_jax.taxonomy import Labels

# Tokens in a batch on each device: a CPU is fastest while activations stay in its cache.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 16_384
_BATCHES_IN_FLIGHT = 4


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
        in_flight: deque[tuple[np.ndarray, tuple[jax.Array, jax.Array]]] = deque()

        def collect() -> None:
            mentions, outputs = in_flight.popleft()
            for target, output in zip(guesses, outputs, strict=True):
                target[mentions] = np.asarray(output)[: len(mentions)]

        tokens = _CPU_TOKENS if jax.default_backend() == "cpu" else _ACCELERATOR_TOKENS
        tokens *= 4 if self._model.config.encoder.is_nfetc else 1
        for mentions, inputs in inference_batches(self._model.layout(examples), tokens, self._devices.size):
            in_flight.append((mentions, self._forward(params, mesh.put(inputs, mesh.split(self._devices)))))
            if len(in_flight) > _BATCHES_IN_FLIGHT:
                collect()
        while in_flight:
            collect()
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
