"""BERT, RoBERTa and XLM-R over packed rows."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fet_jax.data.examples import CASES
from fet_jax.models.layers import Dense, dot, dropout

ACTIVATIONS = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}
_CASE_SCALE = 10.0  # these embeddings start from nothing, so they learn faster than the rest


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
    """One transformer layer: `x` attends to `memory`, which is `x` itself in an ordinary layer.

    With `rows`, entry i of `x` attends to row `rows[i]` of `memory`.
    """

    sizes: BertSizes
    dropout: float
    attention_dropout: float
    dtype: Any

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "n queries width"],
        memory: Float[Array, "rows length width"],
        visible: Bool[Array, "n queries length"],
        rows: Int[Array, " n"] | None,
        seed: Array | None,
    ) -> Float[Array, "n queries width"]:
        sizes = self.sizes

        def by_head(name: str, source: Array, scale: float = 1.0) -> Array:
            projected = scale * Dense(sizes.width, self.dtype, name=name)(source)
            return projected.reshape(*source.shape[:2], sizes.heads, -1).swapaxes(1, 2).astype(self.dtype)

        queries = by_head("query", x, (sizes.width // sizes.heads) ** -0.5)
        keys, values = by_head("key", memory).swapaxes(2, 3), by_head("value", memory)
        if rows is not None:
            keys, values = keys[rows], values[rows]
        scores = dot(queries, keys) + jnp.where(visible, 0.0, -1e9)[:, None]
        # A softmax, divided after the product with the values, where there is less to divide.
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        kept = dropout(weights, self.attention_dropout, seed, 0).astype(self.dtype)
        attended = (dot(kept, values) / weights.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(x.shape)

        x += dropout(Dense(sizes.width, self.dtype, name="attention_out")(attended), self.dropout, seed, 1)
        x = nn.LayerNorm(sizes.norm_epsilon, name="attention_norm")(x)
        hidden = ACTIVATIONS[sizes.activation](Dense(sizes.feed_forward, self.dtype, name="expand")(x))
        x += dropout(Dense(sizes.width, self.dtype, name="contract")(hidden), self.dropout, seed, 2)
        return nn.LayerNorm(sizes.norm_epsilon, name="output_norm")(x)


class Bert(nn.Module):
    """Maps the arrays of a transformer layout to the final states at each mention's read columns, joined.

    The top `mention_layers` update only those columns, which attend to the sentence as the lower layers left it.
    With 1, that is exactly the original network.
    """

    sizes: BertSizes
    mention_layers: int = 1
    dropout: float = 0.0
    attention_dropout: float = 0.0
    dtype: Any = jnp.float32
    remat: bool = False

    def setup(self) -> None:
        sizes = self.sizes
        self.words = nn.Embed(sizes.vocabulary, sizes.width)
        self.positions = nn.Embed(sizes.positions, sizes.width)
        self.token_types = nn.Embed(sizes.token_types, sizes.width)
        self.cases = self.param("cases", nn.initializers.zeros, (CASES - 1, sizes.width))
        self.embedding_norm = nn.LayerNorm(sizes.norm_epsilon)
        block: Any = nn.remat(Block) if self.remat else Block
        self.layer = [block(sizes, self.dropout, self.attention_dropout, self.dtype) for _ in range(sizes.layers)]

    def __call__(self, inputs: dict[str, Array], seed: Array | None = None) -> Float[Array, "slots features"]:
        return self.mentions(self.sentences(inputs, seed), inputs, seed)

    def sentences(self, inputs: dict[str, Array], seed: Array | None = None) -> Float[Array, "rows length width"]:
        """The state of every piece after the lower layers."""
        segments = inputs["segments"]
        x = self.words(inputs["ids"]) + self.token_types(inputs["token_types"])
        x = self.embedding_norm(x + self.positions(inputs["positions"] + self.sizes.first_position))
        # Lower case adds nothing, so a case that training never showed reads as that.
        x += jax.nn.one_hot(inputs["cases"] - 1, CASES - 1) @ (_CASE_SCALE * self.cases)
        x = dropout(x, self.dropout, seed, 0)
        for number in range(self.sizes.layers - self.mention_layers):
            x = self.layer[number](x, x, segments[:, :, None] == segments[:, None, :], None, _seed_of(number, seed))
        return x

    def mentions(
        self, x: Float[Array, "rows length width"], inputs: dict[str, Array], seed: Array | None = None
    ) -> Float[Array, "slots features"]:
        segments, rows, columns = inputs["segments"], inputs["read_rows"], inputs["read_columns"]
        z, visible = x[rows[:, None], columns], segments[rows[:, None], columns][:, :, None] == segments[rows][:, None]
        for number in range(self.sizes.layers - self.mention_layers, self.sizes.layers):
            z = self.layer[number](z, x, visible, rows, _seed_of(number, seed))
        return dropout(z.reshape(len(z), -1), self.dropout, seed, 1)


def _seed_of(layer: int, seed: Array | None) -> Array | None:
    return None if seed is None else seed + 4 * (layer + 1)
