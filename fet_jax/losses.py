"""Supervised losses for mentions whose true type is one of several candidates."""

from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def hierarchical_log_probs(
    logits: Float[Array, "batch types"], paths: Int[Array, "types depth"], alpha: float
) -> Float[Array, "batch types"]:
    """log q, where q_y = p_y + alpha * (the sum of p over y's proper ancestors). `paths` is `Taxonomy.paths()`."""
    log_p = jax.nn.log_softmax(logits.astype(jnp.float32))
    if alpha == 0:
        return log_p
    weights = jnp.where(paths < 0, 0.0, alpha).at[:, 0].set(1.0)
    return jax.nn.logsumexp(log_p[:, paths] + jnp.log(weights)[None], axis=-1)


def partial_label_loss(
    log_q: Float[Array, "batch types"], terminals: Bool[Array, "batch types"], over: Literal["max", "sum"]
) -> Float[Array, " batch"]:
    """-log of the likeliest terminal's q ("max"), or of the terminals' total q ("sum"). No terminal gives 0."""
    chex.assert_equal_shape([log_q, terminals])
    labelled = terminals.any(-1)
    allowed = jnp.where(terminals | ~labelled[:, None], log_q, -jnp.inf)
    return jnp.where(labelled, -(allowed.max(-1) if over == "max" else jax.nn.logsumexp(allowed, axis=-1)), 0.0)


def sign_perturbation(
    loss: Callable[[Array], Float[Array, " batch"]], z: Float[Array, "batch dim"], radius: Float[Array, " batch"]
) -> Float[Array, "batch dim"]:
    """Adversarial training's perturbation (equation 3): the sign of the loss's gradient, scaled to norm `radius`."""
    slope = jax.grad(lambda x: loss(x).sum())(z)
    return jax.lax.stop_gradient(radius[:, None] * jnp.sign(slope) / z.shape[-1] ** 0.5)
