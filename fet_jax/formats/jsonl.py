"""JSON Lines: our own rows (AFET's format), and Choi et al.'s rows of one mention."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from fet_jax.corpus import Marks, Sentence
from fet_jax.errors import LineError, UserError
from fet_jax.formats.lines import Line
from fet_jax.formats.spans import Record, Span

_OPENING = re.compile(r"""\s*(\{\s*["'}]|\[\s*\{\s*")""")


class _Mention(msgspec.Struct):
    start: int
    end: int
    labels: tuple[str, ...] | None = None
    text: str | None = None


class _Row(msgspec.Struct):
    mentions: list[_Mention] | None = None
    tokens: list[str] | None = None
    text: Any = None


class _ChoiRow(msgspec.Struct):
    left_context_token: list[str]
    mention_span: str
    right_context_token: list[str]
    y_str: tuple[str, ...] = ()


def matches(head: Sequence[str]) -> bool:
    """Rows under a comment or a title count too, or they would pass for plain text."""
    opens = [bool(_OPENING.match(line)) for line in head]
    return opens[0] or 2 * sum(opens) >= len(head) or head[0].strip() in ("{", "[")


def records(path: object, lines: Iterable[Line], head: Sequence[str]) -> Iterator[tuple[int, Record]]:
    if head[0].lstrip().startswith("[") or head[0].strip() == "{":
        raise LineError(path, 1, "this is one JSON document; JSON Lines has one object on each line (try `jq -c`)")
    for number, line in lines:
        if not line.strip():
            continue
        try:
            yield number, record(msgspec.json.decode(line))
        except (msgspec.DecodeError, UserError, RecursionError) as error:
            raise LineError(path, number, error) from None


def record(row: Any) -> Record:
    try:
        if isinstance(row, dict) and "mention_span" in row:
            return _choi_record(row)
        typed = msgspec.convert(row, _Row, strict=False)  # data frames write the offset 1 as 1.0
    except msgspec.ValidationError as error:
        raise UserError(str(error)) from None
    content = typed.text if typed.tokens is None else typed.tokens
    if typed.tokens is None and not isinstance(content, str):
        raise UserError("a row needs `tokens` (a list of strings) or `text` (a string)")
    if typed.mentions is None:
        return Record(content, (), row, "none")
    pairs = zip(typed.mentions, row["mentions"], strict=True)
    spans = [Span(m.start, m.end, m.labels or (), m.text, source) for m, source in pairs]
    return Record(content, spans, row, marks_of(row))


def _choi_record(row: dict[str, Any]) -> Record:
    typed = msgspec.convert(row, _ChoiRow)
    # Some releases write an empty context as [""].
    left, right = (side if side != [""] else [] for side in (typed.left_context_token, typed.right_context_token))
    name = typed.mention_span.split()
    other_keys = {key: value for key, value in row.items() if key not in _ChoiRow.__struct_fields__}
    return Record(left + name + right, [Span(len(left), len(left) + len(name), typed.y_str)], other_keys, "one")


def row(sentence: Sentence, changes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The sentence in our format, with the keys that it came with, and these keys changed in each mention."""
    source = sentence.source or {}
    mentions = [
        (mention.source or {"start": mention.start, "end": mention.end}) | change
        for mention, change in zip(sentence.mentions, changes, strict=True)
    ]
    content = {"tokens": sentence.tokens} if sentence.text is None else {"text": sentence.text}
    return content | source | marks_key(sentence) | {"mentions": mentions}


def marks_of(row: dict[str, Any]) -> Marks:
    if row.get("marks") not in (None, "all", "some", "one"):
        raise UserError('`marks` must be "all", "some" or "one"')
    return row.get("marks") or "all"


def marks_key(sentence: Sentence) -> dict[str, str]:
    return {"marks": sentence.marks} if sentence.marks in ("some", "one") else {}
