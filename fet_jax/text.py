"""Cuts raw text into sentences and tokens."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import regex
import sentencex

Offsets = tuple[int, int]

# Splits as the public corpora do: initials and titles keep their stops, clitics and punctuation stand alone.
_WORD = regex.compile(
    r"(?:\p{L}\.){2,}|(?:\p{Lu}|Mrs?|Ms|Dr|St|Jr|Inc|Corp|Co|Ltd)\.|['\u2019](?:s|re|ve|ll|d|m)\b"
    r"|\w+(?:[-&.]\w+|(?<=\d),\d+|['\u2019](?!(?:s|re|ve|ll|d|m)\b)\w+)*|[^\s\x1c-\x1f]"
)
# The sentence splitter's time grows faster than its input, so it gets a long text in pieces, cut after a stop if any.
_STRETCH = regex.compile(r".{1,20000}\Z|.{1,20000}[.!?]\s+(?=\p{Lu})|.{1,20000}\S*", regex.DOTALL)


def words(text: str) -> list[str]:
    tokens = []
    for chunk in text.split():
        if chunk.isalpha():
            tokens.append(chunk)
        else:
            tokens += _words_between_spaces(chunk)
    return tokens


@lru_cache(maxsize=1 << 15)
def _words_between_spaces(chunk: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(chunk))


def sentences(text: str) -> Iterator[list[str]]:
    """The tokens of each sentence."""
    for stretch in _STRETCH.findall(text) if len(text) > 20_000 else [text]:
        yield from filter(None, map(words, sentencex.segment("en", stretch)))


def sentence_bounds(tokens: Sequence[str], unbroken: Sequence[Offsets]) -> Iterator[Offsets]:
    """The first and last token (exclusive) of each sentence. None ends inside one of these token spans."""
    inside = {place for start, end in unbroken for place in range(start + 1, end)}
    token_ending_at = {length: place for place, length in enumerate(accumulate(map(len, tokens)), 1)}
    lengths = (sum(map(len, sentence)) for sentence in sentences(" ".join(tokens).replace(" .", ".")))
    ends = {token_ending_at.get(length, 0) for length in accumulate(lengths)} - inside
    return pairwise(sorted({0, len(tokens), *ends}))


def locate(tokens: Sequence[str], text: str) -> list[Offsets]:
    """Where in the text each of its tokens lies."""
    offsets, end = [], 0
    for token in tokens:
        start = text.index(token, end)
        end = start + len(token)
        offsets.append((start, end))
    return offsets


def split_at(text: str, spans: Sequence[Offsets]) -> tuple[list[str], list[Offsets]]:
    """The text's tokens, and its character spans as token spans. No token crosses a span's edge."""
    edges = sorted({0, len(text), *(edge for span in spans for edge in span)})
    tokens = [token for start, end in pairwise(edges) for token in words(text[start:end])]
    starts = [start for start, _ in locate(tokens, text)]
    return tokens, [(bisect_left(starts, start), bisect_left(starts, end)) for start, end in spans]
