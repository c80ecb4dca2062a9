"""From logits to one type path."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


def best_path(
    logits: Float[Array, "batch types"], paths: Int[Array, "types depth"]
) -> tuple[Int[Array, " batch"], Float[Array, "batch depth"]]:
    """The likeliest type, and the posterior mass under it and under each of its ancestors, deepest first."""
    p = jax.nn.softmax(logits)
    best = logits.argmax(-1)
    path = paths[best]
    is_under = (paths[None, :, :, None] == path[:, None, None, :]).any(2)
    mass = jnp.where(is_under, p[:, :, None], 0.0).sum(1)
    return best, jnp.where(path < 0, 0.0, jnp.minimum(mass, 1.0))


def levels_to_drop(
    mass: Float[np.ndarray, "batch depth"], depth: Int[np.ndarray, " batch"], threshold: float
) -> Int[np.ndarray, " batch"]:
    """How far to back up each path to reach a type that holds `threshold` of the mass. The top level always stays."""
    sure = (mass >= threshold) | (np.arange(mass.shape[1]) >= depth[:, None] - 1)
    return sure.argmax(1)
