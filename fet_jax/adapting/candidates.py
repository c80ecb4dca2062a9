"""Candidate types for unlabelled mentions: one where the evidence is sure, and more where it is not."""

import numpy as np
from jaxtyping import Bool, Float, Int

_OWN_SHARE = 0.5
_MASS, _MOST = 0.8, 4
_UNLISTED = 0.05


def candidates(
    posteriors: Float[np.ndarray, "mentions types"],
    names: Int[np.ndarray, " mentions"],
    listed: Bool[np.ndarray, "mentions types"],
) -> Bool[np.ndarray, "mentions types"]:
    """The fewest types that hold most of the belief, or none if that would be too many to teach anything.

    The belief is the old model's, shared with the other mentions of the same name, so that a telling sentence labels
    the name's bland ones. Where a dictionary has `listed` types for the name, the others count for less.
    """
    totals = np.zeros((names.max() + 1, posteriors.shape[1]), np.float32)
    np.add.at(totals, names, posteriors)
    belief = _OWN_SHARE * posteriors + (1 - _OWN_SHARE) * totals[names] / np.bincount(names)[names, None]
    belief *= np.where(listed, 1.0, _UNLISTED)
    belief /= belief.sum(1, keepdims=True)
    ranked = -np.sort(-belief, axis=1)
    needed = (ranked.cumsum(1) < _MASS).sum(1, keepdims=True)
    return (belief >= np.take_along_axis(ranked, needed, axis=1)) & (needed < _MOST)
