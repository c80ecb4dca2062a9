"""Distant supervision: gives the names in a text the types that a dictionary lists for them."""

from fet_jax.labelling.job import label

__all__ = ["label"]
