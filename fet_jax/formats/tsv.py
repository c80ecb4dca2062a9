"""Tab-separated rows of one mention: start, end, sentence, labels.

Shimaoka et al. add a column of features after the labels. The name may come before them, and in NFETC's files has one
more word a side.
"""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence

from fet_jax.errors import LineError
from fet_jax.formats.lines import Line
from fet_jax.formats.spans import Record, Span

_OFFSETS = re.compile(r' *"?(-?\d{1,9})(?:\.0+)?"? *\t *"?(-?\d{1,9})(?:\.0+)?"? *\t')
_HEADER = re.compile(r' *"?start"? *\t *"?end"? *\t', re.IGNORECASE)
# How a spreadsheet saves a cell that holds a quote. In tokenised text, an opening quote is followed by a space.
_QUOTED = re.compile(r'"(?! [^"]*"$)((?:[^"]++|"")*+)"')
# A data frame writes a list as ['/a', '/b'].
_LABEL_SEPARATOR = re.compile(r"""\s+|[,;]\s+|[,;|](?=/)|^\[["']|["'], *["']|["']\]$|^\[\]$""")


def matches(head: Sequence[str]) -> bool:
    return 2 * sum(bool(_OFFSETS.match(line) or _HEADER.match(line)) for line in head) >= len(head)


def records(path: object, lines: Iterable[Line], head: Sequence[str]) -> Iterator[tuple[int, Record]]:
    sample = [split_cells(line) for line in head if _OFFSETS.match(line)]
    has_names = 2 * sum(map(_has_name, sample)) > len(sample)
    is_nfetc = not has_names and 2 * sum(map(_looks_like_nfetc, sample)) > len(sample)
    width = 5 if is_nfetc or has_names else 4
    # A file for `predict` may have no labels at all.
    narrowest = 3 if all(len(cells) == 3 for cells in sample) else width
    widest = max(width, statistics.mode(map(len, sample)) if sample else 0)
    for number, line in lines:
        if not line.strip() or _HEADER.match(line):
            continue
        cells = split_cells(line)
        if len(cells) < narrowest or any(cells[widest:]):
            raise LineError(path, number, f"expected {widest} tab-separated columns, found {len(cells)}")
        offsets = _OFFSETS.match(line)
        if not offsets:
            raise LineError(path, number, f"start and end must be whole numbers, found {cells[0]!r} and {cells[1]!r}")
        labels = _LABEL_SEPARATOR.split(cells[width - 1]) if len(cells) >= width else []
        name = " ".join(_words(cells[3])[1:-1]) if is_nfetc else cells[3] if has_names else None
        span = Span(int(offsets[1]), int(offsets[2]), tuple(filter(None, labels)), name)
        yield number, Record(_words(cells[2]), [span], marks="one")


def split_cells(line: str) -> list[str]:
    """The cells without a spreadsheet's quotes. The csv module would take a lone quote for the start of one."""
    cells = [cell.strip(" ") for cell in line.split("\t")] if " " in line else line.split("\t")
    if '"' not in line:
        return cells
    return [quoted[1].replace('""', '"').strip(" ") if (quoted := _QUOTED.fullmatch(cell)) else cell for cell in cells]


def _words(cell: str) -> list[str]:
    # Not split(): a no-break space belongs to its token.
    return list(filter(None, cell.split(" ")))


def _has_name(cells: list[str]) -> bool:
    start, end = (int(float(cell.strip('" '))) for cell in cells[:2])
    return len(cells) >= 5 and bool(cells[3]) and _words(cells[3]) == _words(cells[2])[start:end]


def _looks_like_nfetc(cells: list[str]) -> bool:
    return len(cells) >= 5 and len(name := _words(cells[3])[1:-1]) > 0 and " ".join(name) in cells[2]
