"""The loss of one batch. Each variant of the method is a setting here."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from fet_jax import clsc, detection, losses, vat
from fet_jax.corpus import MARKS
from fet_jax.model import Model, Params
from fet_jax.models import nfetc
from fet_jax.training.schedule import Knobs


def objective(
    model: Model, params: Params, inputs: dict[str, Array], targets: dict[str, Array], knobs: Knobs
) -> tuple[Array, dict[str, Array]]:
    """The loss and its parts, each summed over the mentions. Padding has no candidates and adds nothing."""
    config, head, paths = model.config, params["head"], jnp.asarray(model.taxonomy.paths())
    candidates, terminals = targets["candidates"], targets["terminals"]
    real, clean = terminals.any(-1), terminals.sum(-1) == 1

    def supervised(z: Array) -> Array:
        log_q = losses.hierarchical_log_probs(vat.linear_head(head, z), paths, config.loss.alpha)
        return losses.partial_label_loss(log_q, terminals, config.loss.over)

    z, parts = _encode(model, params, inputs, knobs.dropout_seed)
    # A radius relative to the features' norm means the same for every encoder.
    norm = jnp.linalg.norm(jax.lax.stop_gradient(z), axis=-1)
    confident = real & vat.select(vat.linear_head(head, z), candidates, clean, beta=knobs.beta, eta=knobs.eta)
    taught = clean | (knobs.use_noisy & (confident if config.loss.self_paced else real))
    parts["supervised"] = (taught * supervised(z)).sum()
    loss = parts["supervised"] + config.detect.weight * parts.get("detection", 0.0)

    if config.vat.weight:
        selected = {"self_paced": confident, "clean": clean, "all": real}[config.vat.select]
        if config.vat.perturb == "features":
            lds = vat.lds(head, z, candidates, epsilon=knobs.epsilon * norm, num_iters=config.vat.num_iters)
        else:
            lds = _lds_on_words(model, params, inputs, candidates, knobs)
        parts |= {"lds": (selected * lds).sum(), "selected": selected.sum(dtype=jnp.float32)}
        loss += knobs.vat_weight * parts["lds"]
    if config.at.weight:
        r = losses.sign_perturbation(supervised, z, config.at.epsilon * norm)
        parts["adversarial"] = (clean * supervised(z + r)).sum()
        loss += config.at.weight * parts["adversarial"]
    if config.clsc.weight:
        key = jax.random.key(knobs.dropout_seed)
        parts["clsc"] = real.sum() * clsc.loss(z, terminals, steps=config.clsc.steps, key=key)
        loss += config.clsc.weight * parts["clsc"]
    return loss, parts | {"loss": loss}


def _encode(model: Model, params: Params, inputs: dict[str, Array], seed: Any) -> tuple[Any, dict[str, Array]]:
    """The mentions' features and, if the model finds names, the detector's loss."""
    encoder, variables = model.encoder(), {"params": params["encoder"]}
    if not model.finds_names:
        return encoder.apply(variables, inputs, seed), {}
    states = encoder.apply(variables, inputs, seed, method="sentences")
    missed = jnp.where(inputs["marks"] == MARKS.index("one"), 1.0, model.config.detect.missed or 0.0)
    logits, possible = model.span_logits(params, states, inputs, seed)
    loss = detection.loss(logits, possible, inputs["name_lengths"], inputs["guess_lengths"], missed)
    return encoder.apply(variables, states, inputs, seed, method="mentions"), {"detection": loss.sum()}


def _lds_on_words(model: Model, params: Params, inputs: dict[str, Array], mask: Array, knobs: Knobs) -> Array:
    """The paper's VAT*: the same LDS, with a mention's word vectors as z and the whole network as the head."""

    def network(params: Params, words: Array) -> Array:
        z: Any = model.encoder().apply({"params": params["encoder"]}, inputs, knobs.dropout_seed, words)
        return vat.linear_head(params["head"], z)

    words = nfetc.words_by_mention(params["encoder"], inputs)
    radius = knobs.epsilon * jnp.linalg.norm(jax.lax.stop_gradient(words), axis=-1)
    return vat.lds(params, words, mask, epsilon=radius, num_iters=model.config.vat.num_iters, apply_fn=network)
