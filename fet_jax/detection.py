"""Finding names: a score for every span of words, a loss that allows for missing labels, and a choice of spans."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int


def possible_spans(
    first: Bool[Array, "rows length"], last: Bool[Array, "rows length"], segments: Int[Array, "rows length"], most: int
) -> Bool[Array, "rows length length"]:
    """Whether pieces i to j are whole words of one sentence, and at most `most` pieces."""
    width = _widths(segments.shape[1])
    whole_words = first[:, :, None] & last[:, None, :]
    return whole_words & (segments[:, :, None] == segments[:, None, :]) & (width >= 1) & (width <= most)


def loss(
    logits: Float[Array, "rows length length"],
    possible: Bool[Array, "rows length length"],
    name_lengths: Int[Array, "rows length"],
    guess_lengths: Int[Array, "rows length"],
    missed: Float[Array, "rows length"],
) -> Float[Array, " rows"]:
    """-log of the chance of the labels, if a name goes unlabelled with probability `missed`.

    An unlabelled span then costs -log(1 - p + missed * p), which is bounded: the model can go on believing in a name
    that the labels lack. One that overlaps a labelled name is certainly wrong. `name_lengths` is the length of the
    name that starts at each piece, or 0.

    `guess_lengths` marks spans that look like names. Unless one is labelled, nothing is taught about it, nor about a
    labelled name inside it, such as "Lincoln" in "Lincoln Savings".
    """
    length = logits.shape[-1]
    column = jnp.arange(length)[None]
    inside = jax.lax.cummax(column + name_lengths, axis=1) > column
    seen = jnp.cumsum(inside, axis=1)
    overlaps = seen[:, None, :] > (seen - inside)[:, :, None]
    is_name = name_lengths[:, :, None] == _widths(length)
    doubt = jnp.where(overlaps, 0.0, missed[:, :, None])
    p_not = jax.nn.sigmoid(-logits)
    chance = jnp.where(is_name, jax.nn.sigmoid(logits), p_not + doubt * (1 - p_not))
    is_guess = guess_lengths[:, :, None] == _widths(length)
    in_guess = column[:, None] < jax.lax.cummax(column + guess_lengths, axis=1)[:, :, None]
    taught = possible & jnp.where(is_name, is_guess | ~in_guess, ~is_guess)
    return -jnp.where(taught, jnp.log(chance + 1e-30), 0.0).sum((1, 2))


def best_ends(
    logits: Float[Array, "rows length length"], possible: Bool[Array, "rows length length"]
) -> tuple[Int[Array, "rows length"], Float[Array, "rows length"]]:
    """For each piece, the last piece of the likeliest name that starts there, and that name's probability."""
    logits = jnp.where(possible, logits, -jnp.inf)
    return logits.argmax(-1), jax.nn.sigmoid(logits.max(-1))


def without_overlaps(spans: Int[np.ndarray, "spans 2"], score: Float[np.ndarray, " spans"]) -> Int[np.ndarray, " kept"]:
    """The spans that remain when the likelier of any two that overlap is kept, from left to right."""
    start, end = spans.T
    taken: set[int] = set()
    kept = []
    for number in np.lexsort((start, -score)).tolist():
        if taken.isdisjoint(places := range(start[number], end[number])):
            taken.update(places)
            kept.append(number)
    return np.array(sorted(kept, key=start.__getitem__), np.int64)


def _widths(length: int) -> Int[Array, "1 length length"]:
    column = jnp.arange(length)
    return (column[None, :] - column[:, None] + 1)[None]
