import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from fet_jax import vat


def problem(rows=16, dim=24, types=9, scale=0.3, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    params = {"kernel": rng.normal(0, scale, (dim, types)), "bias": rng.normal(0, 0.1, types)}
    mask = rng.random((rows, types)) < share
    mask[:, :2] = True
    return jax.tree.map(jnp.float32, params), jnp.float32(rng.normal(size=(rows, dim))), mask


def literal_kl(params, z, mask, r):
    """One row, in float64, with the masked types deleted. `r` may hold many perturbations."""
    kernel, bias = np.float64(params["kernel"])[:, mask], np.float64(params["bias"])[mask]
    z = np.float64(z)
    log_p, log_q = log_softmax(z @ kernel + bias), log_softmax((z + np.float64(r)) @ kernel + bias, axis=-1)
    return (np.exp(log_p) * (log_p - log_q)).sum(-1), (np.exp(log_q) - np.exp(log_p)) @ kernel.T


def worst_kl(params, z, mask, epsilon):
    """The KL is convex in r, so moving to its gradient's direction never lowers it. Do so from many starts."""
    r = np.random.default_rng(1).normal(size=(64, len(z)))
    for _ in range(60):
        kl, r = literal_kl(params, z, mask, epsilon * r / np.linalg.norm(r, axis=-1, keepdims=True))
    return kl.max()


@pytest.mark.parametrize(
    ("dim", "types", "scale", "share", "epsilon"),
    [
        (768, 89, 0.036, 0.06, 1),
        (768, 89, 0.036, 1, 1),
        (768, 89, 0.1, 0.06, 1),
        (24, 9, 1, 0.5, 1),
        (24, 9, 0.3, 0.5, 4),
    ],
)
def test_finds_95_percent_of_the_worst_case(dim, types, scale, share, epsilon):
    params, z, mask = problem(24, dim, types, scale, share)
    worst = np.array([worst_kl(params, *one, epsilon) for one in zip(z, mask, strict=True)])
    found = np.asarray(jax.jit(vat.lds)(params, z, mask, epsilon=epsilon))
    assert 0.95 <= found.sum() / worst.sum() <= 1.001
    assert np.mean(found / worst) >= 0.95


def test_equals_the_literal_kl_at_the_perturbation():
    params, z, mask = problem()
    epsilon = np.linspace(0.5, 2, len(z))
    r = jax.jit(vat.perturbation)(params, z, mask, epsilon=epsilon)
    np.testing.assert_allclose(np.linalg.norm(r, axis=-1), epsilon, rtol=1e-5)
    expected = [literal_kl(params, *one)[0] for one in zip(z, mask, r, strict=True)]
    np.testing.assert_allclose(jax.jit(vat.lds)(params, z, mask, epsilon=epsilon), expected, rtol=1e-4, atol=1e-6)


def test_two_candidates_are_pushed_along_their_difference():
    params, z, mask = problem(share=0)
    difference = params["kernel"][:, 0] - params["kernel"][:, 1]
    cosines = jax.jit(vat.perturbation)(params, z, mask) @ difference / np.linalg.norm(difference)
    np.testing.assert_allclose(np.abs(cosines), 1, rtol=1e-5)


def test_gradient_is_that_of_the_perturbed_pass_alone():
    params, z, mask = problem()
    r = jax.jit(vat.perturbation)(params, z, mask)
    expected = [literal_kl(params, *one)[1] for one in zip(z, mask, r, strict=True)]
    np.testing.assert_allclose(jax.jit(jax.grad(lambda z: vat.lds(params, z, mask).sum()))(z), expected, atol=1e-5)


def test_awkward_rows_give_finite_gradients():
    params, z, mask = problem(rows=5)
    params["bias"] = (params["bias"] - 50).at[8].set(1e4)
    mask[:, 8] = False
    mask[0], mask[1, 1:] = False, False
    z = z.at[2].mul(1e3).at[3].set(0)
    values = jax.jit(vat.lds)(params, z, mask)
    gradients = jax.jit(jax.grad(lambda *a: vat.lds(*a, mask).sum(), (0, 1)))(params, z)
    assert values[:2].tolist() == [0, 0]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((values, gradients)))
    assert not jax.jit(vat.lds)(params, z, mask, epsilon=0.0).any()


def test_transformations_and_bfloat16_agree():
    params, z, mask = problem()
    z = z.astype(jnp.bfloat16)
    expected = vat.lds(params, np.float32(z), mask.astype(np.float32))
    for found in (
        jax.jit(vat.lds)(params, z, mask),
        jax.jit(jax.vmap(vat.lds, (None, 0, 0)))(params, z, mask),
        jax.pmap(vat.lds, in_axes=(None, 0, 0))(params, z[None], mask[None])[0],
    ):
        assert found.dtype == jnp.float32
        np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_any_head_beats_random_perturbations():
    params, z, mask = problem()

    def head(params, z):
        return jnp.tanh(z) @ params["kernel"]

    def kl(r):
        log_p, log_q = (log_softmax(np.where(mask, head(params, x), -1e9), axis=-1) for x in (z, z + r))
        return (np.exp(log_p) * (log_p - log_q)).sum(-1)

    found = jax.jit(lambda key: vat.lds(params, z, mask, apply_fn=head, key=key, num_iters=2))(jax.random.key(0))
    tries = np.random.default_rng(0).normal(size=(50, *z.shape))
    assert (found > np.max([kl(r / np.linalg.norm(r, axis=-1, keepdims=True)) for r in tries], axis=0)).all()


def test_selection_by_hand():
    logits = jnp.log(jnp.array([[0.6, 0.3, 0.1], [0.4, 0.1, 0.5], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]]))
    mask = jnp.array([[1, 1, 0], [1, 1, 0], [1, 1, 1], [1, 0, 0]], bool)
    clean = jnp.array([False, False, False, True])
    # The bar is 0.5 for two candidates and 0.73 for three.
    assert vat.select(logits, mask, clean, beta=1, eta=2).tolist() == [True, False, False, True]


def test_import_is_light():
    code = (
        "import sys, fet_jax.vat, jax._src.xla_bridge as bridge\n"
        "print(bridge.backends_are_initialized(), {'flax', 'optax', 'pydantic', 'tokenizers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False set()"
