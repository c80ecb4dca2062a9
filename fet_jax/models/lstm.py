"""An LSTM over packed rows, with a backward pass that keeps all it can out of the loop."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fet_jax.models.layers import Dense, matmul


class Lstm(nn.Module):
    """Reads time-major rows. The state starts afresh with each segment."""

    size: int
    dtype: Any
    reverse: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "time rows dim"], segments: Int[Array, "time rows"]) -> Array:
        kernel = self.param("recurrent", nn.initializers.glorot_uniform(), (self.size, 4 * self.size))
        continues = segments == jnp.roll(segments, -1 if self.reverse else 1, axis=0)
        projected = Dense(4 * self.size, self.dtype, name="input")(x)
        return recur(projected, kernel, continues[..., None].astype(jnp.float32), self.reverse, self.dtype)


def _cell(gates: Array, c: Array) -> tuple[Array, Array]:
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    c = _sigmoid(f + 1.0) * c + _sigmoid(i) * jnp.tanh(g)
    return _sigmoid(o) * jnp.tanh(c), c


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _unroll(projected: Array, kernel: Array, keep: Array, reverse: bool, dtype: Any) -> tuple[Array, Any]:
    def step(state: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[Any, Any]:
        h, c = (part * now[1] for part in state)
        gates = now[0] + matmul(h, kernel, dtype)
        state = _cell(gates, c)
        return state, (state[0], (gates, h, c))

    zeros = jnp.zeros((projected.shape[1], len(kernel)))
    outputs, saved = jax.lax.scan(step, (zeros, zeros), (projected, keep), reverse=reverse)[1]
    return outputs, (saved, kernel, keep)


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def recur(projected: Array, kernel: Array, keep: Array, reverse: bool, dtype: Any) -> Array:
    """The hidden states, given the inputs' share of the gates. `keep` is 0 where the state resets."""
    return _unroll(projected, kernel, keep, reverse, dtype)[0]


def _recur_backward(reverse: bool, dtype: Any, residuals: Any, d_outputs: Array) -> tuple[Array, Array, None]:
    (gates, h, c), kernel, keep = residuals
    transposed = kernel.T

    def step(d_state: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[Any, Array]:
        gates, c, keep, d_output = now
        d_gates, d_c = jax.vjp(_cell, gates, c)[1]((d_state[0] + d_output, d_state[1]))
        return (matmul(d_gates, transposed, dtype) * keep, d_c * keep), d_gates

    zeros = jnp.zeros_like(c[0])
    d_gates = jax.lax.scan(step, (zeros, zeros), (gates, c, keep, d_outputs), reverse=not reverse)[1]
    # One large product for the kernel's gradient, in place of one small one at each time step.
    return d_gates, matmul(h.reshape(-1, h.shape[-1]).T, d_gates.reshape(-1, d_gates.shape[-1]), dtype), None


recur.defvjp(_unroll, _recur_backward)
