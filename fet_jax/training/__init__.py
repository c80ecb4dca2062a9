"""Training: one pure step, and one loop around it."""

from fet_jax.training.job import train

__all__ = ["train"]
