"""From logits to one type path."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int


def subtree_mass(
    logits: Float[Array, "batch types"], paths: Int[ArrayLike, "types depth"]
) -> Float[Array, "batch types"]:
    """The posterior of each type together with all the types below it."""
    p = jax.nn.softmax(logits).T
    levels = [jax.ops.segment_sum(p, ancestors, len(p)) for ancestors in jnp.asarray(paths).T]
    return jnp.minimum(sum(levels), 1.0).T


def best_path(
    logits: Float[Array, "batch types"], paths: Int[np.ndarray, "types depth"], *, top_first: bool
) -> tuple[Int[Array, " batch"], Float[Array, "batch depth"]]:
    """The likeliest type, and the mass under it and under each of its ancestors, deepest first.

    With `top_first`, it is sought under the top-level type with the most mass: doubt about which kind of person
    should not turn a person into a city.
    """
    mass = subtree_mass(logits, paths)
    if top_first:
        top_of = paths[np.arange(len(paths)), (paths >= 0).sum(1) - 1]
        top = jnp.asarray(top_of)[mass[:, top_of].argmax(-1)]
        logits = jnp.where(top[:, None] == top_of[None], logits, -jnp.inf)
    best = logits.argmax(-1)
    path = jnp.asarray(paths)[best]
    return best, jnp.where(path < 0, 0.0, jnp.take_along_axis(mass, path, axis=1))


def levels_to_drop(
    mass: Float[np.ndarray, "batch depth"], depth: Int[np.ndarray, " batch"], threshold: float | np.ndarray
) -> Int[np.ndarray, " batch"]:
    """How far to back up each path to reach a type that holds `threshold` of the mass. The top level always stays."""
    sure = (mass >= threshold) | (np.arange(mass.shape[1]) >= depth[:, None] - 1)
    return sure.argmax(1)
