"""The batches of a training run, and of one pass over a corpus."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from fet_jax.config import Config
from fet_jax.data import packing
from fet_jax.data.examples import Examples
from fet_jax.data.layouts import Arrays, Layout, fill_slots
from fet_jax.data.packing import Deal, Placement, Rows, Shape, round_up
from fet_jax.taxonomy import Taxonomy, terminals


class TrainingBatches:
    """`batches[step]` depends on the seed and the step alone. More devices only add padding to it.

    An epoch shows each mention once, in ceil(mentions / batch_size) steps of one shape.
    """

    def __init__(
        self, examples: Examples, layout: Layout, taxonomy: Taxonomy, config: Config, mask_id: int, devices: int
    ) -> None:
        self._examples, self._layout, self._taxonomy = examples, layout, taxonomy
        self._seed, self._parts = config.seed, config.train.accumulate
        self._hide_rate, self._mask_id = config.loss.hide_names, mask_id
        self._terminal_sets = [terminals(labels) for labels in examples.label_sets]
        assert config.train.batch_size is not None
        steps = -(-len(examples) // config.train.batch_size)
        length, self._rows = _tightest_packing(layout, steps)
        self.steps_per_epoch = min(steps, self._rows.total)
        self._epoch = lru_cache(maxsize=1)(self._deal)
        first = self._epoch(0)
        rows = round_up(-(-first.most_rows // self._parts), devices)
        self.shape = Shape(rows, length, round_up(first.most_mentions, devices), devices)

    def __getitem__(self, step: int) -> tuple[Arrays, Arrays]:
        """Inputs and targets, with a leading axis for the parts whose gradients are accumulated."""
        epoch, batch = divmod(step, self.steps_per_epoch)
        placed = self._epoch(epoch)[batch]
        row, part = np.divmod(placed.row, self._parts)
        parts = [
            Placement(placed.segment[part == i], row[part == i], placed.column[part == i]) for i in range(self._parts)
        ]
        layout = self._layout
        if self._hide_rate:
            mentions = layout.mentions(placed.segment)[0]
            hidden = np.random.default_rng([self._seed, epoch, batch + 1]).random(len(mentions)) < self._hide_rate
            layout = layout.hiding(mentions[hidden], self._mask_id)
        inputs = [layout.inputs(placement, self.shape) for placement in parts]
        return _stack(inputs), _stack([self._targets(placement) for placement in parts])

    def _deal(self, epoch: int) -> Deal:
        rng = np.random.default_rng([self._seed, epoch])
        rows = packing.reshuffle(self._rows, self._layout.lengths, self._layout.counts, rng)
        return packing.deal(rows, self._layout.counts, self.steps_per_epoch, rng)

    def _targets(self, placed: Placement) -> Arrays:
        sets = self._examples.label_set[self._layout.mentions(placed.segment)[0]].tolist()
        return {
            name: fill_slots(self._taxonomy.masks([labels[number] for number in sets]), self.shape.slots, bool)
            for name, labels in (("candidates", self._examples.label_sets), ("terminals", self._terminal_sets))
        }


def _tightest_packing(layout: Layout, steps: int) -> tuple[int, Rows]:
    """The row length that leaves the least padding when every step has the same whole number of rows."""
    shortest = round_up(max(int(layout.lengths.max()), layout.max_length // 2), 4)
    best = None
    for length in range(shortest, shortest + layout.max_length // 2 + 1, 4):
        rows = packing.pack(layout.lengths, length)
        # A step is at least a row, so tiny batches need enough rows. Attention makes longer rows a little dearer.
        cost = (-min(rows.total, steps), -(-rows.total // steps) * length * (1 + length / 1000))
        if best is None or cost < best[0]:
            best = cost, length, rows
    assert best is not None
    return best[1:]


def _stack(parts: list[Arrays]) -> Arrays:
    def stacked(arrays: list[np.ndarray]) -> np.ndarray:
        longest = max(map(len, arrays))
        return np.stack([fill_slots(array, longest, array.dtype.type) for array in arrays])

    return {name: stacked([part[name] for part in parts]) for name in parts[0]}


def inference_batches(layout: Layout, tokens: int, devices: int) -> Iterator[tuple[Placement, Arrays]]:
    """Each segment once, in batches of up to `tokens` a device and of few shapes."""
    rows = packing.pack(layout.lengths, layout.max_length)
    full = max(tokens // layout.max_length, 1)
    needed = -(-rows.total // devices)
    per_device = next(size for size in (1, max(full // 4, 1), full) if size >= needed or size == full)
    dealt = packing.deal(rows, layout.counts, -(-needed // per_device), np.random.default_rng(0))
    shape = Shape(per_device * devices, layout.max_length, packing.slots_for(dealt.most_mentions, devices), devices)
    for batch in range(len(dealt)):
        yield dealt[batch], layout.inputs(dealt[batch], shape)
