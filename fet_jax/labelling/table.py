"""Reads a table of names and types: TSV, CSV or JSON, as spreadsheets and Wikidata's query service save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from fet_jax import files
from fet_jax.errors import LineError, UserError
from fet_jax.formats import tsv
from fet_jax.formats.lines import Line, read_lines
from fet_jax.taxonomy import Labels, with_ancestors

# Headings in lower case and without punctuation, the best first: Wikidata gives "type" and "typeLabel" side by side.
_NAMES = ("name", "names", "itemlabel", "entitylabel", "entityname", "title", "mention", "entity", "term", "label")
_TYPES: tuple[str, ...] = (
    "typelabel",
    "instanceoflabel",
    "classlabel",
    "types",
    "type",
    "entitytype",
    "labels",
    "categories",
)
_TYPES += ("category", "class", "tags", "tag", "label")
_ALIASES = ("aliases", "alias", "itemaltlabel", "altlabel")

_RDF_LITERAL = re.compile(r'"((?:[^"\\]++|\\.)*+)"(?:@[\w-]+|\^\^<[^>]*>)')
_WIKIDATA_ID = re.compile(r"Q[1-9]\d{2,}")  # what the query service gives for an item with no label
_TYPE_SEPARATOR = re.compile(r"[|;,]|\s(?=/\w)")
_HEAD_LINES, _TITLE_LINES = 50, 10

Cells = tuple[int, Sequence[Any]]


class Columns(NamedTuple):
    """The headings to read, where the user names them."""

    name: str | None = None
    types: str | None = None


def read_entries(
    path: files.PathLike, encoding: str | None = None, columns: Columns | None = None
) -> Iterator[tuple[str, Labels]]:
    """Each name or alias with its types and their ancestors. Rows without a name or a type are left out."""
    rows = _rows(path, read_lines(path, encoding))
    number, first = next(rows, (1, None))
    if first is None:
        raise LineError(path, 1, "the dictionary is empty")
    try:
        name, types, aliases, is_heading = _choose(first, columns or Columns())
        width = len(first)
        for number, cells in rows if is_heading else chain([(number, first)], rows):  # noqa: B007, B020
            if len(cells) != width or (width > 2 and not is_heading):
                _check_width(cells, width, max(name, types.start), is_heading)
            kinds, spelling = cells[types], cells[name]
            labels = _labels(*(kinds if type(kinds[0]) is str else _strings(kinds)))
            if not labels:
                continue
            if type(spelling) is str and spelling[:1] not in ' "Q' and aliases.stop == 0:  # nearly every row
                yield spelling, labels
                continue
            names = chain(_strings([spelling]), (alias for cell in cells[aliases] for alias in _aliases(cell)))
            yield from ((each, labels) for each in names if not _WIKIDATA_ID.fullmatch(each))
    except UserError as error:
        raise error if isinstance(error, LineError) else LineError(path, number, error) from None


def _check_width(cells: Sequence[Any], width: int, last_needed: int, has_headings: bool) -> None:
    if has_headings and any(cells[width:]):
        raise UserError(f"expected {width} columns, found {len(cells)}; is a name's comma unquoted?")
    if len(cells) <= last_needed:
        raise UserError(f"expected a name and its types, found {len(cells)} of {width} columns")
    if not has_headings and any(cells[2:]) and not all(cell.lstrip()[:1] in "/" for cell in cells[1:]):
        raise UserError(f"expected a name and its types, found {len(cells)} columns; add a row of headings")


def has_headings(line: str) -> bool:
    """Whether a file's first line names a column of names and one of types."""
    headings = set(map(_heading, re.split(r"[\t,;:]", line)))
    return (
        not headings & {"mentions", "start"} and bool(headings & {*_NAMES}) and len(headings & {*_NAMES, *_TYPES}) > 1
    )


def _rows(path: object, lines: Iterable[Line]) -> Iterator[Cells]:
    lines = (line for line in lines if line[1].strip())
    head = list(islice(lines, _HEAD_LINES))
    if not head:
        return iter(())
    opening = head[0][1]
    if re.match(r'\s*(\{\s*("|$)|\[\s*(\{|$))', opening):
        return _json_rows(path, chain(head, lines), is_array=opening.lstrip().startswith("["))
    head = _below_title(path, head)
    lines = chain(head, lines)
    if "\t" in head[0][1]:
        return ((number, cells) for number, line in lines if any(cells := tsv.split_cells(line)))
    # Where the decimal mark is a comma, spreadsheets part cells with semicolons.
    widths = {
        mark: [len(cells) for cells in csv.reader((text[:2000] for _, text in head), delimiter=mark)] for mark in ",;"
    }
    return _csv_rows(path, lines, max(widths, key=lambda mark: (widths[mark][0] > 1, -len(set(widths[mark])))))


def _below_title(path: object, head: list[Line]) -> list[Line]:
    """Drops what is above the headings, such as a title or Excel's sep=, unless it might be an entry."""
    start = next((place for place, (_, text) in enumerate(head[:_TITLE_LINES]) if has_headings(text)), 0)
    if any(re.search(r"[\t,;]", text.strip('\t,; "')) for _, text in head[:start]):
        raise LineError(path, head[start][0], "these look like headings; remove the rows above them")
    return head[start:]


def _csv_rows(path: object, lines: Iterable[Line], delimiter: str) -> Iterator[Cells]:
    starts: list[int] = []  # the lines of the row being read

    def texts() -> Iterator[str]:
        for number, text in lines:
            starts.append(number)
            yield text + "\n"

    try:
        for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(cells):
                yield starts[0], cells
            starts.clear()
    except csv.Error as error:
        raise LineError(path, starts[0], f"not valid CSV ({error}); is a quote left open?") from None


def _json_rows(path: object, lines: Iterable[Line], is_array: bool) -> Iterator[Cells]:
    """The first object's keys, as headings, and then each object's values."""
    keys: list[str] = []
    for number, text in [(1, "\n".join(text for _, text in lines))] if is_array else lines:
        try:
            decoded = msgspec.json.decode(text, type=list[dict[str, Any]] if is_array else dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise LineError(path, number, error) from None
        for entry in decoded if isinstance(decoded, list) else [decoded]:
            if not keys:
                # Later rows may have aliases, though the first has none.
                keys = [*entry, *(key for key in ("aliases", "itemAltLabel") if key not in entry)]
                yield number, keys
            if entry and entry.keys().isdisjoint(keys):
                raise LineError(path, number, f"the row has none of the first row's keys ({', '.join(keys[:-2])})")
            yield number, [entry.get(key) for key in keys]


def _choose(first: Sequence[str], wanted: Columns) -> tuple[int, slice, slice, bool]:
    """The columns of names, types and aliases, and whether the first row holds headings."""
    first = first[: max([2, *(place for place, cell in enumerate(first, 1) if cell)])]  # less a spreadsheet's padding
    headings = list(map(_heading, first))

    def find(given: str | None, usual: Sequence[str], taken: int | None = None) -> int | None:
        if given is not None and _heading(given) not in headings:
            raise UserError(f"there is no column {given!r} among {', '.join(map(repr, first))}")
        places = (headings.index(each) for each in ([_heading(given)] if given else usual) if each in headings)
        return next((place for place in places if place != taken), None)

    name = find(wanted.name, _NAMES)
    types, aliases = find(wanted.types, _TYPES, name), find(None, _ALIASES, name)
    has_paths = len(first) > 1 and all(cell.lstrip().startswith("/") for cell in first[1:] if cell)
    if len(first) == 2 and not has_paths:  # one known heading tells the other
        name = 1 - types if name is None and types == 0 else name
        types = 1 - name if types is None and name is not None else types
    if name is not None and types is not None:
        return name, slice(types, types + 1), slice(0) if aliases is None else slice(aliases, aliases + 1), True
    if len(first) == 2 and not has_paths and first[0].lstrip().startswith("/"):
        raise UserError("the types seem to come before the names; head the columns `types` and `name`")
    if has_paths or len(first) == 2:
        return 0, slice(1, None), slice(0), False
    if len(first) < 2:
        raise UserError("expected a name and its types, parted by a tab, a comma or a semicolon")
    raise UserError(
        f"which of {', '.join(map(repr, first))} hold the names and the types? "
        "Head them `name` and `types`, or pass --name-column and --type-column"
    )


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _strings(cells: Iterable[Any]) -> Iterator[str]:
    for cell in cells:
        if isinstance(cell, list) and all(isinstance(item, str) for item in cell):
            yield from _strings(cell)
        elif isinstance(cell, list | dict):
            raise UserError("expected a string or a list of strings")
        elif cell is not None and (text := str(cell).strip()):
            literal = text.startswith('"') and _RDF_LITERAL.fullmatch(text)
            yield re.sub(r"\\(.)", r"\1", literal[1]) if literal else text


def _aliases(cell: Any) -> Iterator[str]:
    strings = _strings([cell])
    return strings if isinstance(cell, list) else (part for s in strings for part in _strings(re.split("[|;]|, ", s)))


@lru_cache(maxsize=1 << 16)
def _labels(*cells: str) -> Labels:
    # A data frame writes a list as ['/a', '/b'].
    parts = [part.strip().strip("[]'\" ") for cell in _strings(cells) for part in _TYPE_SEPARATOR.split(cell)]
    if address := next((part for part in parts if "://" in part), None):
        raise UserError(f"the type {address} is an address; select its label, as in ?typeLabel")
    return with_ancestors(tuple(filter(None, parts)))
