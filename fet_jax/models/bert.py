"""BERT, RoBERTa and XLM-R over packed rows."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fet_jax.models.layers import Dense, dropout

ACTIVATIONS = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}


@dataclass(frozen=True)
class BertSizes:
    vocabulary: int
    width: int
    layers: int
    heads: int
    feed_forward: int
    positions: int
    first_position: int  # RoBERTa counts from 2
    token_types: int
    norm_epsilon: float
    activation: str


class Block(nn.Module):
    """One transformer layer. With `reads`, it computes only the (row, columns) of each mention."""

    sizes: BertSizes
    dropout: float
    attention_dropout: float
    dtype: Any

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "rows length width"],
        segments: Int[Array, "rows length"],
        reads: tuple[Array, Array] | None,
        seed: Array | None,
    ) -> Array:
        sizes = self.sizes
        keys, values = (Dense(sizes.width, self.dtype, name=name)(x) for name in ("key", "value"))
        query_segments = segments
        if reads is not None:
            rows, columns = reads
            x, query_segments = x[rows[:, None], columns], segments[rows[:, None], columns]
            keys, values, segments = keys[rows], values[rows], segments[rows]
        queries = Dense(sizes.width, self.dtype, name="query")(x)
        attended = self._attend(queries, keys, values, query_segments[:, :, None] == segments[:, None, :], seed)
        x += dropout(Dense(sizes.width, self.dtype, name="attention_out")(attended), self.dropout, seed, 1)
        x = nn.LayerNorm(sizes.norm_epsilon, name="attention_norm")(x)
        hidden = ACTIVATIONS[sizes.activation](Dense(sizes.feed_forward, self.dtype, name="expand")(x))
        x += dropout(Dense(sizes.width, self.dtype, name="contract")(hidden), self.dropout, seed, 2)
        return nn.LayerNorm(sizes.norm_epsilon, name="output_norm")(x)

    def _attend(self, q: Array, k: Array, v: Array, visible: Bool[Array, "rows q k"], seed: Array | None) -> Array:
        def by_head(x: Array) -> Array:
            return x.reshape(*x.shape[:2], self.sizes.heads, -1).astype(self.dtype)

        scale = (self.sizes.width // self.sizes.heads) ** -0.5
        scores = jnp.einsum("rqhd,rkhd->rhqk", by_head(q * scale), by_head(k), preferred_element_type=jnp.float32)
        weights = jax.nn.softmax(scores + jnp.where(visible, 0.0, -1e9)[:, None])
        weights = dropout(weights, self.attention_dropout, seed, 0).astype(self.dtype)
        return jnp.einsum("rhqk,rkhd->rqhd", weights, by_head(v), preferred_element_type=jnp.float32).reshape(q.shape)


class Bert(nn.Module):
    """Maps the arrays of a transformer layout to the final states at each mention's read columns, joined."""

    sizes: BertSizes
    dropout: float = 0.0
    attention_dropout: float = 0.0
    dtype: Any = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, inputs: dict[str, Array], seed: Array | None = None) -> Float[Array, "slots features"]:
        sizes = self.sizes
        x = nn.Embed(sizes.vocabulary, sizes.width, name="words")(inputs["ids"])
        x += nn.Embed(sizes.positions, sizes.width, name="positions")(inputs["positions"] + sizes.first_position)
        x += nn.Embed(sizes.token_types, sizes.width, name="token_types")(inputs["token_types"])
        x = dropout(nn.LayerNorm(sizes.norm_epsilon, name="embedding_norm")(x), self.dropout, seed, 0)
        block = nn.remat(Block) if self.remat else Block
        for number in range(sizes.layers):
            reads = (inputs["read_rows"], inputs["read_columns"]) if number == sizes.layers - 1 else None
            layer = block(sizes, self.dropout, self.attention_dropout, self.dtype, name=f"layer_{number}")
            x = layer(x, inputs["segments"], reads, None if seed is None else seed + 4 * (number + 1))
        return dropout(x.reshape(len(x), -1), self.dropout, seed, 1)
