"""The loss of one batch. Each variant of the method is a setting here."""

import jax
import jax.numpy as jnp
from jax import Array

from fet_jax import losses, vat
from fet_jax.config import Config
from fet_jax.model import Params
from fet_jax.training.schedule import Knobs


def objective(
    config: Config, paths: Array, head: Params, z: Array, targets: dict[str, Array], knobs: Knobs
) -> tuple[Array, dict[str, Array]]:
    """The loss and its parts, each summed over the mentions. Padding has no candidates and adds nothing."""
    candidates, terminals = targets["candidates"], targets["terminals"]
    clean = terminals.sum(-1) == 1
    in_use = clean | (terminals.any(-1) & knobs.use_noisy)
    logits = vat.linear_head(head, z)
    log_q = losses.hierarchical_log_probs(logits, paths, config.loss.alpha)
    loss = supervised = (in_use * losses.partial_label_loss(log_q, terminals, config.loss.over)).sum()
    parts = {"supervised": supervised}
    if config.vat.weight:
        selected = in_use & vat.select(logits, candidates, clean, beta=config.vat.beta, eta=config.vat.eta)
        # A radius relative to the features' norm means the same for every encoder.
        radius = knobs.epsilon * jnp.linalg.norm(jax.lax.stop_gradient(z), axis=-1)
        lds = (selected * vat.lds(head, z, candidates, epsilon=radius, num_iters=config.vat.num_iters)).sum()
        loss += knobs.vat_weight * lds
        parts |= {"lds": lds, "selected": selected.sum(dtype=jnp.float32)}
    return loss, parts | {"loss": loss}
