"""CoNLL columns: one token a line, with IOB1, IOB2, BIOES, BILOU or IO tags."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fet_jax.errors import LineError
from fet_jax.formats.lines import Line
from fet_jax.formats.spans import Record, Span
from fet_jax.formats.tsv import split_cells

_TAG = re.compile(r"O|([BIESLUM])[-_](\S.*)")
_NUMBER = re.compile(r"(\d[\d.E+-]*)?")
_CHUNK_TAGS = {"B-NP", "I-NP", "B-VP", "I-VP"}
_TAG_HEADINGS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags"}


class _Columns(NamedTuple):
    width: int
    token: int
    tag: int
    bare_tags: bool  # PER in place of I-PER


def is_tag(cell: str) -> bool:
    return bool(_TAG.fullmatch(cell))


def matches(head: Sequence[str]) -> bool:
    return _find_columns(head) is not None


def records(path: object, lines: Iterable[Line], head: Sequence[str]) -> Iterator[tuple[int, Record]]:
    columns = _find_columns(head)
    if columns is None:
        raise LineError(path, 1, "no column holds tags such as O, B-PER and I-PER")
    tokens: list[str] = []
    tags: list[str] = []
    first = 0
    separator, known_tags = "\t" if "\t" in head[-1] else " ", {"O"}
    for number, line in lines:
        cells = line.split(separator)
        # Nearly every line is an ordinary token in mid-sentence.
        if (
            tokens
            and len(cells) == columns.width
            and cells[columns.tag] in known_tags
            and cells[columns.token].isalnum()
        ):
            tokens.append(cells[columns.token])
            tags.append(cells[columns.tag])
            continue
        cells = _cells(line)
        if not cells or cells[0] == "-DOCSTART-":
            if tokens:
                yield first, Record(tokens, spans_of(tags))
            tokens, tags = [], []
            continue
        tag = cells[columns.tag] if len(cells) == columns.width else None
        if not (tag and _TAG.fullmatch(tag)):
            is_hash_token = tag and columns.bare_tags and tokens
            is_heading = not first and tag and tag.lower() in _TAG_HEADINGS
            if (cells[0].startswith("#") and not is_hash_token) or is_heading:
                continue
            if tag is None:
                raise LineError(path, number, f"expected {columns.width} columns, found {len(cells)}")
            if not (tag and columns.bare_tags):
                raise LineError(path, number, f"{tag!r} is not a tag such as O, B-PER or I-PER")
            tag = f"I-{tag}"
        known_tags.add(tag)
        first = first if tokens else number
        tokens.append(cells[columns.token])
        tags.append(tag)
    if tokens:
        yield first, Record(tokens, spans_of(tags))


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" not in line:
        # A spreadsheet quotes a line of one cell whole, if it holds a comma or a quote.
        return list(filter(None, (split_cells(line)[0] if line.endswith('"') else line).split(" ")))
    cells = token_cells(line)
    return cells if any(cells) else []


def token_cells(line: str) -> list[str]:
    """A row's cells. Two quotes at its start are a token, and not an empty cell."""
    cells = split_cells(line)
    return ['""', *cells[1:]] if line.startswith('""\t') and any(cells) else cells


def _find_columns(head: Sequence[str]) -> _Columns | None:
    rows = [_cells(line) for line in head if not line.lstrip('"').startswith(("#", "-DOCSTART-"))]
    widths = [len(row) for row in rows]
    count = max(dict.fromkeys(widths), key=widths.count, default=0)
    table = list(zip(*(row for row in rows if len(row) == count), strict=True))
    if 2 * widths.count(count) <= len(rows):
        return None
    token = 0
    while token < count - 2 and all(map(_NUMBER.fullmatch, table[token][1:] or table[token])):
        token += 1
    after_token = range(token + 1, count)
    for column in after_token:
        cells = table[column]
        # The first such column: later ones hold nested names. CoNLL-2003 has phrase chunks before it.
        if sum(bool(_TAG.fullmatch(cell)) for cell in cells) > len(cells) / 2 and _CHUNK_TAGS.isdisjoint(cells):
            return _Columns(count, token, column, not any(cell != "O" and _TAG.fullmatch(cell) for cell in cells))
    # Prose can have an O in it too, but not down one column.
    bare = (column for column in after_token if 4 * table[column].count("O") >= len(rows) > 1)
    return next((_Columns(count, token, column, True) for column in bare), None)


def spans_of(tags: Sequence[str]) -> list[Span]:
    spans: list[Span] = []
    open_kind = None
    for position, tag in enumerate(tags):
        if tag == "O":
            open_kind = None
            continue
        prefix, kind = tag[0], tag[2:]
        if prefix in "IELM" and kind == open_kind:
            spans[-1] = spans[-1]._replace(end=position + 1)
        else:
            # A tag is a path only if it starts with a slash: MultiCoNER's Medication/Vaccine is one flat type.
            spans.append(Span(position, position + 1, (kind if kind.startswith("/") else kind.replace("/", "|"),)))
        open_kind = kind if prefix in "BIM" else None
    return spans
