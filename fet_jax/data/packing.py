"""Packs segments of text into rows, and deals the rows into batches of one shape."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    rows: int
    length: int
    slots: int  # room for mentions
    devices: int  # the leading axis of every array is a multiple of this


class Rows(NamedTuple):
    """Where each segment lies."""

    row: np.ndarray
    column: np.ndarray

    @property
    def total(self) -> int:
        return int(self.row.max()) + 1


class Placement(NamedTuple):
    """The segments of one batch, and where each lies in it."""

    segment: np.ndarray
    row: np.ndarray
    column: np.ndarray


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def next_size(number: int) -> int:
    """The next of 8, 10, 12, 14, 16, 20, 24 and so on: few sizes to compile for, none much too large."""
    return max(8, round_up(number, 1 << max((number - 1).bit_length() - 3, 0)))


def slots_for(mentions: int, devices: int) -> int:
    return next_size(-(-mentions // devices)) * devices


def pack(lengths: np.ndarray, row_length: int) -> Rows:
    """Best-fit decreasing. Segments of one length are placed together, so millions take a moment."""
    row, column = np.zeros((2, len(lengths)), np.int64)
    with_room: list[list[np.ndarray]] = [[] for _ in range(row_length + 1)]  # rows, by the room left in them
    opened = 0
    order = np.argsort(-lengths, kind="stable")
    for waiting in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        length = room = int(lengths[waiting[0]])
        while len(waiting):
            each = room // length
            wanted = -(-len(waiting) // each)
            if room == row_length:
                rows, opened = np.arange(opened, opened + wanted), opened + wanted
            elif with_room[room]:
                rows, spare = np.split(with_room[room].pop(), [wanted])
                with_room[room] += [spare] if len(spare) else []
            else:
                room += 1
                continue
            placed, waiting = np.split(waiting, [len(rows) * each])
            which, place = np.divmod(np.arange(len(placed)), each)
            row[placed], column[placed] = rows[which], row_length - room + place * length
            full, rest = divmod(len(placed), each)
            with_room[room - each * length] += [rows[:full]] if full else []
            with_room[room - rest * length] += [rows[full:]] if rest else []
    return Rows(row, column)


@dataclass(frozen=True)
class Deal:
    """Rows shared among batches."""

    placement: Placement  # of all segments, batch after batch
    bounds: np.ndarray
    most_rows: int
    most_mentions: int

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, batch: int) -> Placement:
        return Placement(*(part[self.bounds[batch] : self.bounds[batch + 1]] for part in self.placement))


def deal(rows: Rows, mentions: np.ndarray, batches: int, rng: np.random.Generator) -> Deal:
    """Gives each batch the same number of rows, within one, and nearly the same number of mentions.

    Each round hands the fullest rows left to the emptiest batches. Chance only breaks ties, so the
    batches' sizes, and with them the compiled shape, do not depend on `rng`.
    """
    row_mentions = np.bincount(rows.row, mentions).astype(np.int64)
    load = np.zeros(batches, np.int64)
    batch_of, place_of = np.zeros((2, len(row_mentions)), np.int64)
    fullest_first = _shuffled_argsort(-row_mentions, rng)
    for place, hand in enumerate(np.split(fullest_first, range(batches, len(fullest_first), batches))):
        takers = _shuffled_argsort(load, rng)[: len(hand)]
        batch_of[hand], place_of[hand] = takers, place
        load[takers] += row_mentions[hand]
    segment = np.argsort(batch_of[rows.row], kind="stable")
    bounds = np.searchsorted(batch_of[rows.row[segment]], np.arange(batches + 1))
    placement = Placement(segment, place_of[rows.row[segment]], rows.column[segment])
    return Deal(placement, bounds, int(place_of.max()) + 1, int(load.max()))


def reshuffle(rows: Rows, lengths: np.ndarray, mentions: np.ndarray, rng: np.random.Generator) -> Rows:
    """Swaps segments of equal length and mention count: new row mates, in an equally tight packing."""
    kind = lengths.astype(np.int64) * (mentions.max() + 1) + mentions
    swap = np.zeros(len(kind), np.int64)
    swap[np.argsort(kind, kind="stable")] = _shuffled_argsort(kind, rng)
    return Rows(rows.row[swap], rows.column[swap])


def _shuffled_argsort(keys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(keys))
    return shuffled[np.argsort(keys[shuffled], kind="stable")]
