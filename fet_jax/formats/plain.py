"""Plain text: a row for each line or, where lines are wrapped at a margin, for each paragraph."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from fet_jax.errors import LineError
from fet_jax.formats.lines import Line
from fet_jax.formats.spans import Record

_NARROWEST, _WIDEST = 40, 132
_SENTENCE_ENDS = tuple(".!?\"'\u201d\u2019\u00bb)")


def matches(head: Sequence[str]) -> bool:
    """Mostly tabs are a table that no other reader could make out."""
    return 2 * sum("\t" in line.strip() for line in head) <= len(head)


def records(path: object, lines: Iterable[Line], head: Sequence[str]) -> Iterator[tuple[int, Record]]:
    margin = _margin(head)
    paragraph: list[Line] = []
    for number, line in lines:
        if "\0" in line:
            raise LineError(path, number, "this is not text, or it needs --encoding utf-16")
        if paragraph and not (margin and _continues(paragraph[-1][1], line, margin)):
            yield _row(paragraph)
            paragraph = []
        if line.strip():
            paragraph.append((number, line))
    if paragraph:
        yield _row(paragraph)


def _margin(head: Sequence[str]) -> int | None:
    """The width that the text was wrapped to: most lines fill it, and stop in mid-sentence."""
    widths = sorted(len(line.rstrip()) for line in head)
    margin = widths[len(widths) * 49 // 50]  # a long address or two may stick out
    broken = sum(
        _continues(line, following, margin) and not line.rstrip().endswith(_SENTENCE_ENDS)
        for line, following in pairwise(head)
    )
    has_sentences = any(line.rstrip().endswith(_SENTENCE_ENDS) for line in head)
    return margin if _NARROWEST <= margin <= _WIDEST and has_sentences and broken > 0.4 * len(head) else None


def _continues(line: str, following: str, margin: int) -> bool:
    """Whether the next line's first word would hardly have fitted on this one."""
    return bool(following.strip()) and len(line.rstrip()) + 1 + len(following.split(maxsplit=1)[0]) > 0.85 * margin


def _row(paragraph: Sequence[Line]) -> tuple[int, Record]:
    first, text = paragraph[0][0], "\n".join(line for _, line in paragraph)
    return first, Record(text, (), {"line": first, "text": text}, "none")
