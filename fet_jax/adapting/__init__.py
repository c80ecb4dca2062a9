"""Updates a neural typer from new, unlabelled text."""

from fet_jax.adapting.job import adapt

__all__ = ["adapt"]
