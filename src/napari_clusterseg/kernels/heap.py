"""Reusing the memory of one box for the next."""

from functools import cache

import numpy as np

_LARGEST_KEPT = 31 * 2**20  # glibc learns from blocks of up to 32 MB.


@cache
def keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones. It would otherwise hand each
    box's planes back to the system, and faulting them in again takes a third of a filter's time.
    The block is never touched, so this costs nothing under another allocator."""
    np.empty(_LARGEST_KEPT, np.uint8)
