"""Compact latent space clustering (Chen et al. 2019). A row with no terminal is padding, and stays out of the graph."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

_MOST_ROUNDS, _SETTLED, _TINY = 200, 1e-6, 1e-30


def loss(z: Float[Array, "batch dim"], terminals: Bool[Array, "batch types"], *, steps: int, key: Array) -> Array:
    """Small when random walks of up to `steps` steps among the features stay within one propagated type."""
    chex.assert_equal_shape_prefix([z, terminals], 1)
    real = terminals.any(-1)
    h = jax.nn.softmax(jnp.where(real[None, :], _dot(z, z.T) / z.shape[-1] ** 0.5, -1e30)) * real[:, None]
    phi = propagate(jax.lax.stop_gradient(h), terminals, key)
    # The authors' code caps each type's mass at 1, and their published weights go with that.
    target = _dot(phi / jnp.clip(phi.sum(0, keepdims=True), 1e-10, 1.0), phi.T)
    within_type = h * _dot(phi, phi.T)
    total, walk = jnp.zeros(()), h
    for step in range(1, steps + 1):
        total -= (target * jnp.log(walk + 1e-10)).sum() / step
        walk = _dot(within_type, walk)
    return total / jnp.maximum(real.sum(), 1) ** 2


def propagate(h: Float[Array, "batch batch"], terminals: Bool[Array, "batch types"], key: Array) -> Array:
    """Each row's distribution over its terminals, once it agrees with those of its neighbours in `h`."""

    def normalised(phi: Array) -> Array:
        phi = (phi + _TINY) * terminals
        return phi / jnp.maximum(phi.sum(-1, keepdims=True), _TINY)

    def spread(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        phi, _, rounds = state
        new = normalised(_dot(h, phi))
        return new, jnp.abs(new - phi).max(), rounds + 1

    start = normalised(jax.random.uniform(key, terminals.shape)), jnp.ones(()), jnp.zeros((), int)
    return jax.lax.while_loop(lambda state: (state[1] > _SETTLED) & (state[2] < _MOST_ROUNDS), spread, start)[0]


def _dot(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")
