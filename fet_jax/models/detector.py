"""The head that scores each span of a sentence as a name."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fet_jax.models.layers import Dense, dot, dropout

_HIDDEN, _PAIR = 256, 32
_RARE = -4.0  # few spans are names


class Detector(nn.Module):
    """The logit of pieces i to j: how well i opens a name, j closes one, they go together, and those between fit."""

    dropout: float = 0.0
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, states: Float[Array, "rows length width"], seed: Array | None = None
    ) -> Float[Array, "rows length length"]:
        hidden = jax.nn.relu(Dense(_HIDDEN, self.dtype, name="hidden")(dropout(states, self.dropout, seed, 2)))
        out = Dense(2 * _PAIR + 5, self.dtype, name="out")(hidden)
        opens, closes, before, after, inside = (out[..., number] for number in range(5))
        # The neighbours have a say in where a name's edges are.
        opens += jnp.roll(before, 1, axis=1)
        closes += jnp.roll(after, -1, axis=1)
        total = jnp.cumsum(jax.nn.log_sigmoid(inside), axis=1)
        opens -= total - jax.nn.log_sigmoid(inside)
        together = dot(out[..., 5 : 5 + _PAIR], out[..., 5 + _PAIR :].swapaxes(1, 2)) / _PAIR**0.5
        return opens[:, :, None] + (closes + total)[:, None, :] + together + _RARE
