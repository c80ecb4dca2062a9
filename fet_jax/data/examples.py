"""A tokenised corpus as a few flat arrays, so that millions of mentions fit in memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice

import numpy as np
from jaxtyping import Int

from fet_jax.corpus import Sentence
from fet_jax.data.dataset import BLOCK_SIZE
from fet_jax.data.tokenizers import Tokenizer
from fet_jax.taxonomy import Labels


@dataclass(frozen=True)
class Examples:
    """Mentions in corpus order. Offsets point into `ids`, where a sentence that repeats is stored once."""

    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, "mentions 4"]  # sentence start, mention start, mention end, sentence end
    label_set: Int[np.ndarray, " mentions"]
    label_sets: list[Labels]

    def __len__(self) -> int:
        return len(self.offsets)


def tokenise(sentences: Iterable[Sentence], tokenizer: Tokenizer, *, labelled_only: bool = False) -> Examples:
    stream = iter(sentences)
    blocks = [
        _tokenise_block(chain([first], islice(stream, BLOCK_SIZE - 1)), tokenizer, labelled_only) for first in stream
    ]
    return concatenate(blocks or [_tokenise_block(stream, tokenizer, labelled_only)])


def concatenate(parts: Sequence[Examples]) -> Examples:
    numbers: dict[Labels, int] = defaultdict(count().__next__)
    label_set = [np.array([numbers[labels] for labels in part.label_sets], np.int32)[part.label_set] for part in parts]
    shifts = starts_of(np.array([len(part.ids) for part in parts]))
    return Examples(
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.offsets + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate(label_set),
        list(numbers),
    )


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, when runs of these lengths are laid end to end."""
    return np.cumsum(lengths) - lengths


def spread(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each element of runs of these lengths: its run, and its place in the run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - starts_of(lengths)[run]


def _tokenise_block(sentences: Iterator[Sentence], tokenizer: Tokenizer, labelled_only: bool) -> Examples:
    word_numbers: dict[str, int] = defaultdict(count().__next__)
    set_numbers: dict[Labels, int] = defaultdict(count().__next__)
    sentence_starts: dict[bytes, int] = {}
    text, offsets, label_set = array("i"), array("q"), array("i")
    for sentence in sentences:
        mentions = [mention for mention in sentence.mentions if mention.labels or not labelled_only]
        if not mentions:
            continue
        words = array("i", map(word_numbers.__getitem__, sentence.tokens))
        start = sentence_starts.setdefault(words.tobytes(), len(text))
        if start == len(text):
            text.extend(words)
        for mention in mentions:
            offsets.extend((start, start + mention.start, start + mention.end, start + len(words)))
            label_set.append(set_numbers[mention.labels])

    pieces = tokenizer.encode(list(word_numbers))
    word_lengths = np.array(list(map(len, pieces)), np.int64)
    word_ids = np.fromiter(chain.from_iterable(pieces), np.int32)
    occurrences = np.asarray(text)
    lengths = word_lengths[occurrences]
    occurrence, within = spread(lengths)
    ids = word_ids[starts_of(word_lengths)[occurrences][occurrence] + within]
    piece_offsets = np.append(starts_of(lengths), len(ids))
    return Examples(ids, piece_offsets[np.asarray(offsets).reshape(-1, 4)], np.asarray(label_set), list(set_numbers))
