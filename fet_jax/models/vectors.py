"""Word vectors in GloVe's or word2vec's text format."""

from collections.abc import Container

import numpy as np

from fet_jax import files
from fet_jax.errors import LineError
from fet_jax.formats.lines import read_lines


def read_vectors(path: files.PathLike, max_words: int, wanted: Container[str]) -> tuple[list[str], np.ndarray]:
    """The first `max_words` vectors, which are the commonest words, and those of any `wanted` word after them."""
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for number, line in read_lines(path, "UTF-8"):
        line = line.rstrip(" \t").replace("\t", " ")
        if not line:
            continue
        if not size:
            fields = line.split(" ")
            is_header = len(fields) == 2 and all(field.isdecimal() for field in fields)
            size = int(fields[1]) if is_header else max(len(fields) - 1, 1)
            if is_header:
                continue
        if len(vectors) >= max_words and line.partition(" ")[0] not in wanted:
            continue
        # From the right, because a few of GloVe's words hold spaces.
        word, *numbers = line.rsplit(" ", size)
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if len(vector) != size or not np.isfinite(vector).all():
            raise LineError(path, number, f"expected a word and {size} numbers")
        vectors.setdefault(word, vector)
    if not vectors:
        raise LineError(path, 1, "the file has no word vectors")
    return list(vectors), np.stack(list(vectors.values()))
