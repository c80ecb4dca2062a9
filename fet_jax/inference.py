"""Runs a model over tokenised mentions, and scores what it says."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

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

    best: Any
    mass: Any


class Predictor:
    """The compiled forward pass. Every process of the mesh must make the same calls."""

    def __init__(self, model: Model, devices: Mesh) -> None:
        self._model, self._devices = replace(model, params={}), devices  # the caller holds the weights
        self._paths = paths = model.taxonomy.paths()
        self._depths = (paths >= 0).sum(1)
        encoder, top_first = model.encoder(), model.config.train.decoding == "fitted"

        def encode(params: Params, inputs: Arrays) -> Any:
            return encoder.apply({"params": params}, inputs)

        def decode(head: Params, z: Any) -> Guesses:
            return Guesses(*decoding.best_path(vat.linear_head(head, z), paths, top_first=top_first))

        self._encode, self.decode = (jax.jit(f, out_shardings=mesh.replicated(devices)) for f in (encode, decode))

    def guess(self, params: Params, examples: Examples) -> Guesses:
        if not len(examples):
            return Guesses(np.zeros(0, np.int32), np.zeros((0, self._paths.shape[1]), np.float32))
        return self.guess_with_each([params["head"]], params, examples)[0]

    def guess_with_each(self, heads: Sequence[Params], params: Params, examples: Examples) -> list[Guesses]:
        """Tries several heads for the price of one pass through the encoder."""
        return self._for_each_mention(lambda z: [self.decode(head, z) for head in heads], params, examples)

    def features(self, params: Params, examples: Examples) -> np.ndarray:
        """The encoder's output, z."""
        return self._for_each_mention(lambda z: z, params, examples)

    def _for_each_mention(self, of_features: Callable[[Any], Any], params: Params, examples: Examples) -> Any:
        on_cpu = jax.default_backend() == "cpu"
        tokens = (_CPU_TOKENS if on_cpu else _ACCELERATOR_TOKENS) * (4 if self._model.config.encoder.is_nfetc else 1)
        mentions, batches = zip(
            *inference_batches(self._model.layout(examples), tokens, self._devices.size), strict=True
        )

        def start(inputs: Arrays) -> Any:
            return of_features(self._encode(params["encoder"], mesh.put(inputs, mesh.split(self._devices))))

        results = [start(batches[0])]
        if on_cpu and self._devices.size == 1 and len(batches) > 1:
            # A second batch fills the cores while the first is in a serial stretch.
            with ThreadPoolExecutor(2) as pool:
                results += pool.map(lambda inputs: jax.block_until_ready(start(inputs)), batches[1:])
        else:  # devices that exchange data must all see the batches in one order
            results += map(start, batches[1:])
        order = np.argsort(np.concatenate(mentions))

        def in_corpus_order(*outputs: np.ndarray) -> np.ndarray:
            return np.concatenate([output[: len(real)] for output, real in zip(outputs, mentions, strict=True)])[order]

        return jax.tree.map(in_corpus_order, *jax.device_get(results))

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
