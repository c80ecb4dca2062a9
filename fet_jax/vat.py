"""Masked virtual adversarial training (Shi et al. 2020, section 4.3).

`mask` marks each row's candidate types, and every posterior here is a softmax over those alone.
"""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

ApplyFn = Callable[[Any, Array], Array]

# Finite, so that a row with no candidate still has a softmax and a gradient.
_EXCLUDED = -1e30
_RANKS = 4  # the search for a perturbation starts from this many of the likeliest candidates


def linear_head(params: Any, z: ArrayLike) -> Array:
    """Float32 logits from the parameters of a Flax `Dense`."""
    logits = jnp.matmul(z, jnp.asarray(params["kernel"], jnp.float32), precision="highest")
    return logits + jnp.broadcast_to(params.get("bias", 0.0), logits.shape)


def lds(
    params: Any,
    z: Array,
    mask: ArrayLike,
    *,
    epsilon: ArrayLike = 1.0,
    num_iters: int = 1,
    key: Array | None = None,
    apply_fn: ApplyFn = linear_head,
) -> Array:
    """Local distributional smoothness (equation 5): how far the worst perturbation moves the masked posterior.

    Gradients reach `params` and `z` through the perturbed posterior only.

    Args:
        params: `{"kernel": [dim, types], "bias": [types]}`, or whatever `apply_fn` takes.
        z: Features, `[batch, dim]`, of any float type. The head runs in float32.
        mask: Candidate types, `[batch, types]`. A row with fewer than two gives 0.
        epsilon: The perturbation's L2 norm: a number, or one a row.
        num_iters: Rounds of power iteration.
        key: If given, a random start is tried beside the deterministic one.
        apply_fn: `(params, z) -> logits`. It must be deterministic and treat rows independently.

    Returns:
        The KL divergence of each row, float32 `[batch]`.
    """
    return _call(_lds, params, z, mask, epsilon, key, num_iters, apply_fn)


def perturbation(
    params: Any,
    z: Array,
    mask: ArrayLike,
    *,
    epsilon: ArrayLike = 1.0,
    num_iters: int = 1,
    key: Array | None = None,
    apply_fn: ApplyFn = linear_head,
) -> Array:
    """The virtual adversarial perturbation (equation 6): float32 `[batch, dim]`, with no gradient.

    Takes the arguments of `lds`. Each row has norm `epsilon`, or 0 if it has fewer than two candidates.
    """
    return _call(_perturbation, params, z, mask, epsilon, key, num_iters, apply_fn)


def select(logits: Array, mask: Array, clean: Array, *, beta: ArrayLike, eta: ArrayLike) -> Array:
    """Self-paced selection (equation 1), bool `[batch]`.

    Takes each clean row, and each noisy row whose best candidate passes a bar that rises with their number.
    """
    chex.assert_equal_shape([logits, mask])
    best = jnp.where(mask, jax.nn.softmax(logits.astype(jnp.float32)), 0.0).max(-1)
    return clean | (best > jax.nn.sigmoid(beta * (mask.sum(-1, dtype=jnp.float32) - eta)))


def _call(function: Callable[..., Array], params: Any, z: Array, mask: ArrayLike, *options: Any) -> Array:
    # Compiled, so that a call outside jit is fast too. A caller's own head may be a new closure every time.
    function = jax.jit(function, static_argnums=(5, 6)) if options[-1] is linear_head else function
    return function(params, jnp.asarray(z, jnp.float32), jnp.asarray(mask, bool), *options)


def _lds(
    params: Any, z: Array, mask: Array, epsilon: ArrayLike, key: Array | None, num_iters: int, apply_fn: ApplyFn
) -> Array:
    r = _perturbation(params, z, mask, epsilon, key, num_iters, apply_fn)
    log_p = stop_gradient(_log_posterior(apply_fn(params, z), mask))
    return jnp.maximum(_kl(log_p, _log_posterior(apply_fn(params, z + r), mask)), 0.0)


def _perturbation(
    params: Any, z: Array, mask: Array, epsilon: ArrayLike, key: Array | None, num_iters: int, apply_fn: ApplyFn
) -> Array:
    params, z = stop_gradient((params, z))
    radius = stop_gradient(jnp.broadcast_to(jnp.asarray(epsilon, jnp.float32), z.shape[:-1]))[..., None]
    logits, pull_back = jax.vjp(lambda x: apply_fn(params, x).astype(jnp.float32), z)
    chex.assert_shape(mask, logits.shape, custom_message="mask needs one entry for each logit")
    log_p = _log_posterior(logits, mask)

    def divergence(r: Array) -> Array:
        return _kl(log_p, _log_posterior(apply_fn(params, z + r), mask))

    slope = jax.grad(lambda r: divergence(r).sum())

    def power_iteration(direction: Array) -> Array:
        # The exact Hessian-vector product: the customary finite difference is rounding noise in float32.
        for _ in range(num_iters):
            direction = _unit(jax.jvp(slope, (jnp.zeros_like(z),), (direction,))[1], direction)
        return direction

    def climb(direction: Array) -> tuple[Array, Array]:
        # The Hessian describes the KL at radius 0; a gradient step adapts the direction to radius epsilon.
        r = radius * _unit(slope(radius * direction), direction)
        return r, divergence(r)

    def towards(rival: Array, reference: Array) -> Array:
        return _unit(pull_back(rival - reference)[0], jnp.zeros_like(z))

    ranked = jax.nn.one_hot(jax.lax.top_k(log_p, min(_RANKS, mask.shape[-1]))[1], mask.shape[-1])
    best, *rivals = jnp.moveaxis(ranked, -2, 0)
    starts = [towards(rivals[0] if rivals else best, best)]
    if key is not None:
        starts.append(_unit(jax.random.normal(key, z.shape), z))
    eigenvectors = [power_iteration(start) for start in starts]
    # An eigenvector has no sign, but the KL at radius epsilon depends on it. And a long step can do more harm
    # by lifting an unlikely candidate, which the Hessian hardly sees.
    directions = [*eigenvectors, *(-v for v in eigenvectors), *(towards(rival, jnp.exp(log_p)) for rival in rivals[1:])]
    rs, divergences = jax.vmap(climb)(jnp.stack(directions))
    worst = jnp.take_along_axis(rs, divergences.argmax(0)[None, ..., None], axis=0)[0]
    return jnp.where(mask.sum(-1, keepdims=True) > 1, worst, 0.0)


def _log_posterior(logits: Array, mask: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(mask, logits.astype(jnp.float32), _EXCLUDED))


def _kl(log_p: Array, log_q: Array) -> Array:
    return (jnp.exp(log_p) * (log_p - log_q)).sum(-1)


def _unit(v: Array, otherwise: Array) -> Array:
    """Rows of norm 1. A confident row's gradient is tiny, so it is scaled up before it is squared."""
    largest = jnp.abs(v).max(-1, keepdims=True)
    usable = largest > 1e-30
    v = v / jnp.where(usable, largest, 1.0)
    return jnp.where(usable, v / jnp.where(usable, jnp.linalg.norm(v, axis=-1, keepdims=True), 1.0), otherwise)
