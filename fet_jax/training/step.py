"""The training step: a pure function from state and batch to the next state."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import Mesh

from fet_jax import mesh
from fet_jax.config import TrainConfig
from fet_jax.data.layouts import Arrays
from fet_jax.model import Model, Params
from fet_jax.training.objective import objective
from fet_jax.training.schedule import Knobs

State = dict[str, Any]  # the trainable "params" and their "optimizer" state
Batch = tuple[Arrays, Arrays]
Step = Callable[[State, Params, Batch, Knobs], tuple[State, dict[str, Array]]]


def make_optimizer(settings: TrainConfig) -> optax.GradientTransformation:
    """AdamW, less the learning rate, which the step applies."""

    def clip(grads: Any, _: Any) -> Any:
        # One factor for all, which fuses into Adam. Optax's own clipping makes another pass over every gradient.
        return optax.tree.scale(jnp.minimum(settings.clip_norm / optax.tree.norm(grads), 1.0), grads)

    return optax.chain(
        optax.stateless(clip),
        optax.scale_by_adam(),
        optax.add_decayed_weights(settings.weight_decay, lambda params: jax.tree.map(lambda p: p.ndim > 1, params)),
    )


def with_frozen(params: Params, frozen: Params) -> Params:
    return params | {"encoder": params["encoder"] | frozen}


def state_template(settings: TrainConfig, params: Params, devices: Mesh) -> State:
    """The state's shapes and shardings: every device has the parameters, and its share of the optimiser state."""

    def placed(leaf: Any, sharding: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding)

    optimizer = jax.eval_shape(make_optimizer(settings).init, params)
    return {
        "params": jax.tree.map(lambda leaf: placed(leaf, mesh.replicated(devices)), params),
        "optimizer": jax.tree.map(lambda leaf: placed(leaf, mesh.split_if_large(devices, leaf.shape)), optimizer),
    }


def initial_state(settings: TrainConfig, params: Params, template: State) -> State:
    def build(params: Params) -> State:
        return {"params": params, "optimizer": make_optimizer(settings).init(params)}

    return jax.jit(build, out_shardings=_shardings(template))(params)


def make_step(model: Model, template: State, devices: Mesh) -> Step:
    config, model = model.config, replace(model, params={})
    optimizer = make_optimizer(config.train)

    def step(state: State, frozen: Params, batch: Batch, knobs: Knobs) -> tuple[State, dict[str, Array]]:
        mentions = batch[1]["candidates"].any(-1).sum()

        def mean_loss(params: Params, part: Array | int) -> tuple[Array, dict[str, Array]]:
            inputs, targets = jax.tree.map(lambda array: array[part], batch)
            seed = knobs.dropout_seed + jnp.uint32(1024) * jnp.asarray(part, jnp.uint32)
            sums = objective(model, with_frozen(params, frozen), inputs, targets, knobs._replace(dropout_seed=seed))
            return jax.tree.map(lambda total: total / jnp.maximum(mentions, 1), sums)

        def gradient(part: Array | int) -> tuple[Params, dict[str, Array]]:
            return jax.grad(mean_loss, has_aux=True)(state["params"], part)

        grads, measures = _sum_over(config.train.accumulate, gradient)
        updates, optimizer_state = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], optax.tree.scale(-knobs.learning_rate, updates))
        return {"params": params, "optimizer": optimizer_state}, measures | {"mentions": mentions}

    return jax.jit(step, donate_argnums=0, out_shardings=(_shardings(template), mesh.replicated(devices)))


def _sum_over(parts: int, compute: Callable[[Array | int], Any]) -> Any:
    if parts == 1:
        return compute(0)
    zeros = optax.tree.zeros_like(jax.eval_shape(compute, 0))
    return jax.lax.fori_loop(0, parts, lambda part, total: optax.tree.add(total, compute(part)), zeros)


def _shardings(template: State) -> State:
    return jax.tree.map(lambda leaf: leaf.sharding, template)
