"""The name tagger of Mota and Grishman (2009): identification, features, DL-CoTrain and propagation."""

from fet_jax.cotrain.job import cotrain

__all__ = ["cotrain"]
