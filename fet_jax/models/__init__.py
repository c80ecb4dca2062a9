"""Flax encoders, the classifier on top of them, and their pretrained weights."""
