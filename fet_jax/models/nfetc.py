"""NFETC's encoder (Xu and Barbosa 2018) over packed rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fet_jax.data.layouts import NfetcLayout
from fet_jax.models.layers import Dense, dropout
from fet_jax.models.lstm import Lstm

_UNIT_NORMAL = nn.initializers.normal(1.0)
_PLACES = NfetcLayout.CONTEXT + NfetcLayout.NAME


@dataclass(frozen=True)
class NfetcSizes:
    vocabulary: int
    word: int
    position: int
    lstm: int
    hidden: tuple[int, ...]


class Nfetc(nn.Module):
    """Joins an attention-pooled context, the name's last LSTM state and the mean of its word vectors."""

    sizes: NfetcSizes
    dropout: float = 0.0
    output_dropout: float = 0.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, inputs: dict[str, Array], seed: Array | None = None, by_mention: Array | None = None
    ) -> Float[Array, "slots features"]:
        """`by_mention`, shaped as `words_by_mention` gives it, takes the place of the word vectors."""
        sizes, slots = self.sizes, len(inputs["name_ends"])
        embed = nn.Embed(sizes.vocabulary, sizes.word, name="words")
        words, name_words = embed(inputs["words"]), embed(inputs["name_words"])
        if by_mention is not None:
            words, name_words = (by_mention.reshape(slots, _PLACES, -1)[cell] for cell in _cells(inputs))
        positions = nn.Embed(2 * NfetcLayout.SIDE + 1, sizes.position, name="positions", embedding_init=_UNIT_NORMAL)
        x = [dropout(words, self.dropout, seed, 0), dropout(positions(inputs["offsets"]), self.dropout, seed, 5)]
        states = self._read("forward", x, inputs["segments"]) + self._read("backward", x, inputs["segments"])
        states = jnp.tanh(dropout(states, self.output_dropout, seed, 1))

        # Padding is segment 0, so its slot is -1, which the sums leave out.
        slot = inputs["segments"].ravel() - 1
        total = partial(jax.ops.segment_sum, segment_ids=slot, num_segments=slots)
        states = states.reshape(-1, sizes.lstm)
        scores = states @ self.param("attention", nn.initializers.normal(sizes.lstm**-0.5), (sizes.lstm,))
        highest = jax.lax.stop_gradient(jax.ops.segment_max(scores, slot, slots))[slot]
        weights = jnp.exp(jnp.where(slot >= 0, scores - highest, 0.0))
        context = total(weights[:, None] * states) / jnp.maximum(total(weights), 1e-9)[:, None]

        in_name = (inputs["offsets"].ravel() == NfetcLayout.SIDE).astype(jnp.float32)
        mean = total(in_name[:, None] * words.reshape(-1, sizes.word)) / jnp.maximum(total(in_name), 1)[:, None]
        names = dropout(name_words, self.dropout, seed, 2)
        last = self._read("name", [names], inputs["name_segments"]).reshape(-1, sizes.lstm)[inputs["name_ends"]]

        z = jnp.concatenate([context, dropout(last, self.output_dropout, seed, 3), mean], -1)
        z = dropout(jax.nn.relu(z), self.dropout, seed, 4)
        for number, size in enumerate(sizes.hidden):
            z = jax.nn.relu(Dense(size, self.dtype, name=f"hidden_{number}")(z))
            z = dropout(z, self.dropout, seed, 6 + number)
        return z

    def _read(self, name: str, parts: list[Array], segments: Array) -> Array:
        lstm = Lstm(self.sizes.lstm, self.dtype, reverse=name == "backward", name=f"{name}_lstm")
        return lstm([part.swapaxes(0, 1) for part in parts], segments.T).swapaxes(0, 1)


def words_by_mention(params: Any, inputs: dict[str, Array]) -> Float[Array, "slots _"]:
    """One row for each mention: the vectors of its context and its name, end to end and padded with zeros."""
    table = params["words"]["embedding"]
    rows = jnp.zeros((len(inputs["name_ends"]), _PLACES, table.shape[1]))
    for cell, stream in zip(_cells(inputs), ("", "name_"), strict=True):
        rows = rows.at[cell].add(table[inputs[f"{stream}words"]] * (inputs[f"{stream}segments"] > 0)[..., None])
    return rows.reshape(len(rows), -1)


def _cells(inputs: dict[str, Array]) -> list[tuple[Array, Array]]:
    """For the contexts and for the names: each packed token's slot, and its place in that slot's row."""
    cells = []
    for segments, first in ((inputs["segments"], 0), (inputs["name_segments"], NfetcLayout.CONTEXT)):
        column = jnp.arange(segments.shape[1])[None]
        start = jax.lax.cummax(jnp.where(segments != jnp.roll(segments, 1, axis=1), column, 0), axis=1)
        cells.append((jnp.maximum(segments - 1, 0), jnp.where(segments > 0, first + column - start, 0)))
    return cells
