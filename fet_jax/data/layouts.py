"""How mentions become an encoder's input. A layout cuts text into segments, and writes packed segments into arrays."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from fet_jax.data.examples import PIECE, Examples, spread
from fet_jax.data.packing import Placement, Rows, Shape, next_size, pack, round_up
from fet_jax.data.tokenizers import Markers

Arrays = dict[str, np.ndarray]


class Layout(ABC):
    """Segment i has `lengths[i]` tokens, and `counts[i]` mentions that are read from it."""

    lengths: np.ndarray
    counts: np.ndarray
    _hidden: tuple[np.ndarray, int] | None = None

    def __init__(self, examples: Examples, max_length: int) -> None:
        self.pieces = examples.pieces if len(examples.pieces) else np.zeros(1, PIECE)
        self.offsets = examples.offsets
        self.max_length = max_length
        self.counts = np.broadcast_to(1, len(examples))

    def mentions(self, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mentions of these segments, and for each the position of its segment among them."""
        return segments, np.arange(len(segments))

    def hiding(self, mentions: np.ndarray, mask_id: int) -> "Layout":
        """The same layout, with the tokens of these mentions masked."""
        start, end = self.offsets[mentions, 1:3].T
        owner, within = spread(end - start)
        masked = copy(self)
        masked._hidden = start[owner] + within, mask_id
        return masked

    @abstractmethod
    def inputs(self, placed: Placement, shape: Shape) -> Arrays:
        """The encoder's arguments. The mentions take the slots in the order of `mentions`."""

    def _text(self, offsets: np.ndarray) -> np.ndarray:
        # Offsets out of range are those of markers, which the caller overwrites.
        pieces = self.pieces.take(offsets, mode="clip")
        if self._hidden is not None:
            pieces["ids"][np.isin(offsets, self._hidden[0])] = self._hidden[1]
        return pieces


class _Cells:
    """The cells that a batch's segments fill. `owner` and `position` say which segment and where in it."""

    def __init__(self, placed: Placement, lengths: np.ndarray, shape: Shape) -> None:
        self.owner, self.position = spread(lengths)
        self.is_last = self.position == lengths[self.owner] - 1
        self._index = placed.row[self.owner], placed.column[self.owner] + self.position
        self._shape = shape

    def grid(self, values: np.ndarray) -> np.ndarray:
        grid = np.zeros(self._shape[:2], np.int32)
        grid[self._index] = values
        return grid


def fill_slots(values: np.ndarray, slots: int, dtype: type = np.int32) -> np.ndarray:
    filled: np.ndarray = np.zeros((slots, *values.shape[1:]), dtype)
    filled[: len(values)] = values
    return filled


def _window(offsets: np.ndarray, width: int | np.ndarray, stride: int = 1) -> np.ndarray:
    """The start of a window around each mention. With a stride, mentions near each other get the same one.

    A window depends on its own mention alone, so an answer does not change with the other spans asked about.
    """
    first, start, end, last = offsets.T
    centred = (start + end - width) // 2 - first
    latest = np.maximum(last - first - width, 0)
    on_grid = first + np.clip((centred + stride // 2) // stride * stride, 0, latest)
    holds_mention = (on_grid <= start) & (end <= on_grid + width)
    return np.where(holds_mention, on_grid, np.minimum(first + np.clip(centred, 0, latest), start))


class SharedLayout(Layout):
    """`[CLS] sentence [SEP]` once for all its mentions, each read at its first and last piece.

    Nameless sentences follow, as all the windows that a mention in them could get.
    """

    def __init__(self, examples: Examples, max_length: int, markers: Markers, max_mentions: int) -> None:
        super().__init__(examples, max_length)
        self.markers = markers
        self._width, self._stride = width, stride = max_length - 2, self.longest_name(max_length)
        start = _window(self.offsets, width, stride)
        end = np.minimum(start + width, self.offsets[:, 3])
        self._by_segment = order = np.lexsort((end, start))
        start, end = start[order], end[order]
        window_firsts = np.flatnonzero((np.diff(start, prepend=-1) != 0) | (np.diff(end, prepend=-1) != 0))
        _, rank = spread(np.diff(window_firsts, append=len(order)))
        self._firsts = firsts = np.flatnonzero(rank % max_mentions == 0)

        latest = np.maximum(np.diff(examples.nameless)[:, 0] - width, 0)
        sentence, number = spread(-(-latest // stride) + 1)
        first, last = examples.nameless[sentence].T
        more = first + np.minimum(number * stride, latest[sentence])
        self._sentences = np.concatenate([self.offsets[order[firsts]][:, ::3], examples.nameless[sentence]])
        self._start = np.concatenate([start[firsts], more])
        self.lengths = np.concatenate([end[firsts], np.minimum(more + width, last)]) - self._start + 2
        self.counts = np.concatenate([np.diff(firsts, append=len(order)), np.zeros_like(more)])

    @staticmethod
    def longest_name(max_length: int) -> int:
        """A name of this many pieces always fits one of the windows that nameless sentences are cut into."""
        return (max_length - 2) // 2

    def mentions(self, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        owner, rank = spread(self.counts[segments])
        return self._by_segment[self._firsts[segments[owner]] + rank], owner

    def inputs(self, placed: Placement, shape: Shape) -> Arrays:
        start, lengths = self._start[placed.segment], self.lengths[placed.segment]
        cells = _Cells(placed, lengths, shape)
        pieces = self._text(start[cells.owner] + cells.position - 1)
        mentions, owner = self.mentions(placed.segment)
        first, end = (self.offsets[mentions, 1:3] - start[owner, None] + 1).T
        # A name too long for the window ends with it. A name with no pieces is read where they would be.
        last = np.maximum(np.minimum(end, lengths[owner] - 1) - 1, first)
        reads = read_inputs(
            placed.row[owner], placed.column[owner, None] + np.stack([first, last], axis=1), shape.slots
        )
        return _text_inputs(cells, pieces, np.zeros_like(cells.owner), self.markers) | reads

    def locate(self, placed: Placement, owner: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and end of the spans between these columns of a batch, and whether each is in its own window.

        Windows overlap. Leaving a name to its own gives it the type that it would get if its span were given.
        """
        segment = placed.segment[owner]
        spans = columns + (self._start[segment] - placed.column[owner] - 1)[:, None] + np.array([[0, 1]])
        offsets = np.column_stack([self._sentences[segment, 0], spans, self._sentences[segment, 1]])
        return spans, _window(offsets, self._width, self._stride) == self._start[segment]


class PairLayout(Layout):
    """`[CLS] sentence [SEP] mention [SEP]` for each mention, read at `[CLS]`."""

    def __init__(self, examples: Examples, max_length: int, markers: Markers) -> None:
        super().__init__(examples, max_length)
        self.markers = markers
        room = max_length - 2 - len(markers.between)
        name = np.minimum(self.offsets[:, 2] - self.offsets[:, 1], room // 2)
        self._start = _window(self.offsets, room - name)
        self._context = np.minimum(room - name, self.offsets[:, 3] - self._start)
        self.lengths = self._context + name + max_length - room

    def inputs(self, placed: Placement, shape: Shape) -> Arrays:
        cells = _Cells(placed, self.lengths[placed.segment], shape)
        mention = placed.segment[cells.owner]
        after_context = cells.position - 1 - self._context[mention]
        in_name = after_context - len(self.markers.between)
        source = np.where(in_name < 0, self._start[mention] + cells.position - 1, self.offsets[mention, 1] + in_name)
        pieces = self._text(source)
        is_between = (after_context >= 0) & (in_name < 0)
        pieces[is_between] = 0
        pieces["ids"][is_between] = np.take(self.markers.between, after_context[is_between])
        types = (in_name >= 0) * self.markers.second_type
        return _text_inputs(cells, pieces, types, self.markers) | read_inputs(
            placed.row, placed.column[:, None], shape.slots
        )


def _text_inputs(cells: _Cells, pieces: np.ndarray, types: np.ndarray, markers: Markers) -> Arrays:
    for place, marker in ((cells.position == 0, markers.first), (cells.is_last, markers.last)):
        pieces[place] = 0
        pieces["ids"][place] = marker
    values = {name: pieces[name] for name in PIECE.names or ()}
    values |= {"positions": cells.position, "token_types": types, "segments": cells.owner + 1}
    return {name: cells.grid(value) for name, value in values.items()}


def read_inputs(rows: np.ndarray, columns: np.ndarray, slots: int) -> Arrays:
    """Where a transformer reads each mention."""
    return {"read_rows": fill_slots(rows, slots), "read_columns": fill_slots(columns, slots)}


class NfetcLayout(Layout):
    """Ten words a side of each mention; and, packed apart, the mention with one word a side."""

    SIDE, CONTEXT, NAME = 10, 30, 15

    def __init__(self, examples: Examples) -> None:
        super().__init__(examples, self.CONTEXT)
        first, start, end, last = self.offsets.T
        self._start = np.maximum(start - self.SIDE, first)
        self.lengths = np.minimum(np.minimum(end + self.SIDE, last) - self._start, self.CONTEXT)
        # A mention at a sentence's edge gets padding for its missing neighbour, as in the original.
        self._name_lengths = np.minimum(end - start + 2, self.NAME)
        self._mean_name_length = self._name_lengths.mean()

    def inputs(self, placed: Placement, shape: Shape) -> Arrays:
        first, start, end, last = self.offsets[placed.segment].T
        context = _Cells(placed, self.lengths[placed.segment], shape)
        at = self._start[placed.segment][context.owner] + context.position
        distance = np.minimum(at - start[context.owner], 0) + np.maximum(at - end[context.owner] + 1, 0)

        name_lengths = self._name_lengths[placed.segment]
        rows = pack(name_lengths, self.NAME) if len(name_lengths) else Rows(placed.row, placed.column)
        # Room to spare for a typical batch, so that a second shape is rarely compiled.
        typical = next_size(int(1.05 * self._mean_name_length * shape.slots / self.NAME) + 2)
        name_rows = round_up(round_up(int(rows.row.max(initial=0)) + 1, typical), shape.devices)
        name_shape = shape._replace(rows=name_rows, length=self.NAME)
        names = _Cells(Placement(placed.segment, rows.row, rows.column), name_lengths, name_shape)
        name_at = start[names.owner] - 1 + names.position
        in_sentence = (first[names.owner] <= name_at) & (name_at < last[names.owner])
        return {
            "words": context.grid(self._text(at)["ids"]),
            "offsets": context.grid(distance + self.SIDE),
            "segments": context.grid(context.owner + 1),
            "name_words": names.grid(self._text(name_at)["ids"] * in_sentence),
            "name_segments": names.grid(names.owner + 1),
            "name_ends": fill_slots(rows.row * self.NAME + rows.column + name_lengths - 1, shape.slots),
        }
