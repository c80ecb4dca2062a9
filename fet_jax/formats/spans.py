"""The checks that every format's spans go through, and the count of those that fail them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fet_jax.corpus import Marks, Mention, Sentence, span_problem
from fet_jax.errors import LineError
from fet_jax.taxonomy import Labels, with_ancestors
from fet_jax.text import split_at

REPEATED = "repeated span"
MISMATCH = "span does not match its text"

# reason: (the share of all spans above which it is a convention and not a slip, the likely convention)
_CONVENTIONS = {
    "span past the end": (0.5, "they may be character offsets, which need a `text` row in place of `tokens`"),
    # Inclusive ends empty only the one-word names, and would silently shorten all the others.
    "empty span": (0.2, "the ends may be inclusive, where they must be exclusive"),
    MISMATCH: (0.5, "the ends may be inclusive, or the offsets may count characters or start from 1"),
}
_ENOUGH_TO_TELL = 5
_MOST_SPACES = 1_000  # bounds the work on a span, of which one row may have thousands


class Span(NamedTuple):
    """A mention as its file gives it. `text` is the name, if the file spells it out."""

    start: int
    end: int
    labels: Labels
    text: str | None = None
    source: dict[str, Any] | None = None


class Record(NamedTuple):
    """One unchecked row. Its spans count tokens, or characters if `content` is a string."""

    content: list[str] | str
    spans: Iterable[Span]
    source: dict[str, Any] | None = None
    marks: Marks = "all"


@dataclass
class Skipped:
    """How many mentions were left out for each reason, and where each reason first arose."""

    counts: Counter[str] = field(default_factory=Counter)
    first_lines: dict[str, int] = field(default_factory=dict)
    spans_seen: int = 0

    def add(self, reason: str, line: int) -> None:
        self.counts[reason] += 1
        self.first_lines.setdefault(reason, line)

    def describe(self) -> list[str]:
        return [f"{n:,} skipped: {why} (first at line {self.first_lines[why]})" for why, n in self.counts.items()]

    def refuse_if_systematic(self, path: object) -> None:
        """Raises if so many spans are bad that the rest cannot be trusted."""
        bad = Counter({reason: count for reason, count in self.counts.items() if reason != REPEATED})
        if not bad:
            return
        reason, count = bad.most_common(1)[0]
        share, cause = _CONVENTIONS.get(reason, (0.5, "spans count tokens from 0, with exclusive ends"))
        most_are_bad = bad.total() > self.spans_seen / 2
        one_cause_for_most = count > self.spans_seen / 2
        if one_cause_for_most or (count >= _ENOUGH_TO_TELL and (most_are_bad or count > share * self.spans_seen)):
            problem = f"{bad.total():,} of {self.spans_seen:,} spans are invalid ({reason}): {cause}"
            raise LineError(path, self.first_lines[reason], problem)


def check(record: Record, line: int, skipped: Skipped) -> Sentence:
    """Drops a record's bad spans, merges its repeated ones, and adds the labels' ancestors."""
    content = record.content
    kept: dict[tuple[int, int], Mention] = {}
    repeats: dict[tuple[int, int], list[str]] = {}
    for start, end, labels, text, source in record.spans:
        skipped.spans_seen += 1
        problem = span_problem(start, end, len(content))
        if not problem and isinstance(content, str) and content[start : min(end, start + _MOST_SPACES)].isspace():
            problem = "empty span"
        if not problem and text is not None:
            is_same = end - start <= len(text) + _MOST_SPACES and _letters(content[start:end]) == _letters(text)
            problem = None if is_same else MISMATCH
        if problem:
            skipped.add(problem, line)
        elif (start, end) in kept:
            repeats.setdefault((start, end), []).extend(labels)
            skipped.add(REPEATED, line)
        else:
            kept[start, end] = Mention(start, end, with_ancestors(labels), source)
    for span, more in repeats.items():
        kept[span].labels = with_ancestors((*kept[span].labels, *more))
    if not isinstance(content, str):
        return Sentence(content, list(kept.values()), record.source, record.marks)
    tokens, token_spans = ([], []) if record.marks == "none" else split_at(content, list(kept))
    for mention, token_span in zip(kept.values(), token_spans, strict=True):
        mention.start, mention.end = token_span
    return Sentence(tokens, list(kept.values()), record.source, record.marks, content)


def _letters(name: Iterable[str]) -> str:
    """A name without its spacing and case, which tokenisers change."""
    return "".join("".join(name).split()).casefold()
