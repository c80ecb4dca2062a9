"""Sentences and the mentions in them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import regex

from fet_jax.taxonomy import Labels

# Splits as the public corpora do: initials and titles keep their stops, clitics and punctuation stand alone.
_WORD = regex.compile(
    r"(?:\p{L}\.){2,}|(?:\p{Lu}|Mrs?|Ms|Dr|St|Jr|Inc|Corp|Co|Ltd)\.|['\u2019](?:s|re|ve|ll|d|m)\b"
    r"|\w+(?:[-&.]\w+|(?<=\d),\d+|['\u2019](?!(?:s|re|ve|ll|d|m)\b)\w+)*|\S"
)


@dataclass(slots=True)
class Mention:
    """Tokens `start` to `end` (exclusive). `source` is the JSON object that it was read from, if any."""

    start: int
    end: int
    labels: Labels = ()
    source: dict[str, Any] | None = None


@dataclass(slots=True)
class Sentence:
    """One row of a corpus. `source` holds the row's own JSON keys, which `predict` passes through."""

    tokens: list[str]
    mentions: list[Mention]
    source: dict[str, Any] | None = None


def split_text(text: str, spans: Sequence[tuple[int, int]]) -> tuple[list[str], list[tuple[int, int]]]:
    """Splits raw text into tokens, and turns character spans into token spans. No token crosses a span's edge."""
    edges = sorted({0, len(text), *(edge for span in spans for edge in span)})
    words = [word for start, end in pairwise(edges) for word in _WORD.finditer(text, start, end)]
    starts = [word.start() for word in words]
    token_spans = [(bisect_left(starts, start), bisect_left(starts, end)) for start, end in spans]
    return [word.group() for word in words], token_spans


def keep_mentions(sentences: Iterable[Sentence], wanted: Iterable[bool]) -> list[Sentence]:
    """The mentions whose flags are true, in the sentences that still have one."""
    flags = iter(wanted)
    kept = (replace(sentence, mentions=[m for m in sentence.mentions if next(flags)]) for sentence in sentences)
    return [sentence for sentence in kept if sentence.mentions]


def labelled(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    for sentence in sentences:
        yield from keep_mentions([sentence], (bool(mention.labels) for mention in sentence.mentions))


def span_problem(start: int, end: int, length: int) -> str | None:
    """Why a span does not fit a sequence of this length, or None if it does."""
    if start < 0 or end < 0:
        return "negative span"
    if end > length or start >= length > 0:
        return "span past the end"
    if start == end:
        return "empty span"
    return "reversed span" if start > end else None
