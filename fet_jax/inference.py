"""Runs a model over tokenised text: to type given mentions, or to find and type them in one pass."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from fet_jax import decoding, detection, mesh, vat
from fet_jax.data import packing
from fet_jax.data.batches import inference_batches
from fet_jax.data.examples import Examples
from fet_jax.data.layouts import Arrays, Layout, SharedLayout, read_inputs
from fet_jax.model import Model, Params
from fet_jax.taxonomy import Labels

# Tokens in a batch on each device: a CPU is fastest while activations stay in its cache.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 16_384


class Guesses(NamedTuple):
    """For each mention, the likeliest type, and the mass under it and under each ancestor."""

    best: Any
    mass: Any


class Found(NamedTuple):
    """Names from left to right: the pieces where each starts and ends, the probability that it is one, and its type."""

    spans: np.ndarray
    probability: np.ndarray
    guesses: Guesses


class Predictor:
    """The compiled forward pass. Every process of the mesh must make the same calls."""

    def __init__(self, model: Model, devices: Mesh) -> None:
        self._model, self._devices = replace(model, params={}), devices  # the caller holds the weights
        self._paths = paths = model.taxonomy.paths()
        encoder, top_first = model.encoder(), model.config.train.decoding == "fitted"

        def encode(params: Params, inputs: Arrays) -> Any:
            return encoder.apply({"params": params}, inputs)

        def decode(head: Params, z: Any) -> Guesses:
            return Guesses(*decoding.best_path(vat.linear_head(head, z), paths, top_first=top_first))

        def detect(params: Params, inputs: Arrays) -> Any:
            states = encoder.apply({"params": params["encoder"]}, inputs, method="sentences")
            return states, detection.best_ends(*self._model.span_logits(params, states, inputs))

        def type_found(params: Params, states: Any, inputs: Arrays) -> Guesses:
            return decode(
                params["head"], encoder.apply({"params": params["encoder"]}, states, inputs, method="mentions")
            )

        everywhere = mesh.replicated(devices)
        self._encode, self.decode, self._type_found = (
            jax.jit(function, out_shardings=everywhere) for function in (encode, decode, type_found)
        )
        self._detect = jax.jit(detect, out_shardings=(mesh.split(devices), everywhere))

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

    def find(self, params: Params, examples: Examples, threshold: float) -> Found:
        """The names in the nameless sentences of `examples`. The lower layers' states serve to find and to type."""
        layout = self._model.layout(examples)
        assert isinstance(layout, SharedLayout)

        def run(placed: packing.Placement, inputs: Arrays) -> tuple[int, Found]:
            states, best = self._detect(params, self._put(inputs))
            ends, probability = jax.device_get(best)
            row, first = np.nonzero(probability >= threshold)
            columns, probability = np.stack([first, ends[row, first]], axis=1), probability[row, first]
            spans, is_own = layout.locate(placed, inputs["segments"][row, first] - 1, columns)
            kept = np.flatnonzero(is_own)[detection.without_overlaps(spans[is_own], probability[is_own])]
            # The count varies from batch to batch, so there are few sizes: one name in eight pieces, and doublings.
            slots = inputs["segments"].size // 8 << max((8 * len(kept) - 1) // inputs["segments"].size, 0).bit_length()
            reads = read_inputs(row[kept], columns[kept], packing.round_up(slots, self._devices.size))
            guesses = self._type_found(params, states, self._put(reads | {"segments": inputs["segments"]}))
            return len(kept), Found(spans[kept], probability[kept], guesses)

        found = self._over_batches(run, layout)
        kept = detection.without_overlaps(found.spans, found.probability)
        return jax.tree.map(lambda array: array[kept], found)

    def _for_each_mention(self, of_features: Callable[[Any], Any], params: Params, examples: Examples) -> Any:
        layout = self._model.layout(examples.without_nameless())

        def run(placed: packing.Placement, inputs: Arrays) -> tuple[int, Any]:
            mentions = layout.mentions(placed.segment)[0]
            return len(mentions), (mentions, of_features(self._encode(params["encoder"], self._put(inputs))))

        mentions, results = self._over_batches(run, layout)
        order = np.argsort(mentions)
        return jax.tree.map(lambda array: array[order], results)

    def _over_batches(self, run: Callable[[packing.Placement, Arrays], tuple[int, Any]], layout: Layout) -> Any:
        """Joins the arrays that `run` gives for each batch. It also says how many of their rows are real."""
        on_cpu = jax.default_backend() == "cpu"
        tokens = (_CPU_TOKENS if on_cpu else _ACCELERATOR_TOKENS) * (4 if self._model.config.encoder.is_nfetc else 1)
        first, *rest = inference_batches(layout, tokens, self._devices.size)
        outputs = [run(*first)]
        if on_cpu and self._devices.size == 1 and rest:
            # A second batch fills the cores while the first is in a serial stretch.
            with ThreadPoolExecutor(2) as pool:
                outputs += pool.map(lambda batch: jax.block_until_ready(run(*batch)), rest)
        else:  # devices that exchange data must all see the batches in one order
            outputs += (run(*batch) for batch in rest)
        counts, results = zip(*outputs, strict=True)

        def join(*arrays: np.ndarray) -> np.ndarray:
            return np.concatenate([array[:count] for array, count in zip(arrays, counts, strict=True)])

        return jax.tree.map(join, *jax.device_get(results))

    def _put(self, inputs: Arrays) -> Any:
        return mesh.put(inputs, mesh.split(self._devices))

    def decide(self, guesses: Guesses, thresholds: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each mention's type, and how many levels above the likeliest it is. `thresholds` may be one for each type."""
        threshold = np.broadcast_to(np.float32(thresholds), len(self._paths))[guesses.best]
        dropped = decoding.levels_to_drop(guesses.mass, (self._paths[guesses.best] >= 0).sum(1), threshold[:, None])
        return self._paths[guesses.best, dropped], dropped

    def outcomes(
        self, gold: np.ndarray, label_sets: Sequence[Labels], guesses: Guesses, threshold: float
    ) -> Counter[tuple[Labels, Labels]]:
        """How many mentions had each pair of gold and predicted sets. `gold` numbers the `label_sets`."""
        lineages = self._model.taxonomy.lineages
        pairs = Counter(zip(gold.tolist(), self.decide(guesses, threshold)[0].tolist(), strict=True))
        return Counter({(label_sets[truth], lineages[guess]): n for (truth, guess), n in pairs.items()})
