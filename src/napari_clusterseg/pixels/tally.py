"""The distinct values of an image with their counts, where there are few enough."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.counting import count_distinct, count_levels
from napari_clusterseg.pixels.patch import KEEP_ALL, Patch
from napari_clusterseg.settings import MAX_CHANNELS

MOST_LEVELS = 65536
"""The most distinct values of one channel that are kept exactly."""
MOST_COLORS = 16384
"""The same for several channels."""

_MULTIPLIERS = np.cumprod(np.full(MAX_CHANNELS, 0xD1342543DE82EF95, np.uint64))


@dataclass(frozen=True)
class Tally:
    """Distinct rows of channel values, and how many pixels have each."""

    rows: Array
    counts: Array

    @classmethod
    def of(cls, patch: Patch, weights: Array | None = None) -> Tally | None:
        """The tally of a patch, or None if it has too many distinct values."""
        levels = as_levels(patch)
        if levels is not None:
            return cls._of_levels(patch, levels, weights)
        most = min(patch.size, limit(len(patch.channels)))
        slots = np.zeros(2 << most.bit_length(), np.int32)
        firsts, groups = np.empty(most, np.int64), np.empty(patch.size, np.int32)
        found = count_distinct(
            patch.layout, patch.size, patch.keep_bytes, _MULTIPLIERS, slots, firsts, groups
        )
        if found < 0:
            return None
        return cls(patch.rows(firsts[:found]), np.bincount(groups, weights, found)[:found])

    @classmethod
    def merge(cls, parts: list[Tally]) -> Tally | None:
        """The tally of several parts together, or None if it has too many distinct values."""
        filled = [part for part in parts if len(part.counts)]
        if len(filled) < 2:
            return (filled or parts)[0]
        rows = np.concatenate([part.rows for part in filled])
        return cls.of(Patch.of(rows), np.concatenate([part.counts for part in filled]))

    @classmethod
    def _of_levels(cls, patch: Patch, levels: Array, weights: Array | None) -> Tally:
        if weights is None:
            counts = count_values(levels, patch.keep_bytes)
        else:
            counts = np.bincount(levels, weights)
        present = np.flatnonzero(counts > 0)
        return cls(present.astype(levels.dtype).view(patch.values.dtype)[:, None], counts[present])


def count_values(levels: Array, keep: Array = KEEP_ALL) -> Array:
    """How often each possible value of a flat uint8 or uint16 array occurs."""
    halves = np.zeros((2, 256**levels.itemsize), np.uint32)
    count_levels(levels, keep, halves)
    counts: Array = halves[0] + halves[1]
    return counts


def limit(n_channels: int) -> int:
    """The most distinct values that a tally keeps."""
    return MOST_LEVELS if n_channels == 1 else MOST_COLORS


def has_levels(dtype: np.dtype[np.generic], n_channels: int) -> bool:
    """Whether the values are one 8- or 16-bit channel, so that a table can hold them all."""
    return n_channels == 1 and dtype.kind in "bui" and dtype.itemsize <= 2


def as_levels(patch: Patch) -> Array | None:
    """The one 8- or 16-bit channel of a patch, as unsigned indices into such a table."""
    if not has_levels(patch.values.dtype, len(patch.channels)):
        return None
    levels = np.ascontiguousarray(patch.values[:, patch.channels[0]]).view(
        f"u{patch.values.itemsize}"
    )
    levels.flags.writeable = False  # Read-only and writable arrays would each be compiled for.
    return levels
