"""Kernels that hand small patches to their neighbours. `labels/sieve.py` states the rule.

They work on a graph. Its nodes are the patches, which join in a union-find forest. Its edges are
the contacts: one for each pixel face between a small patch and another patch.
"""

from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.forest import root
from napari_clusterseg.kernels.jit import helper, kernel

PATIENCE = 17
"""A patch that has changed its class this often without growing is stalled."""


class Patches(NamedTuple):
    """One entry per patch, in the order of their first pixels. Only a root's entries count."""

    parents: Array
    sizes: Array
    classes: Array
    moves: Array
    """How often it has changed its class since it last grew."""
    unsure: Array
    """The step at which it came to depend on pixels beyond the tile, or 0."""
    leaders: Array
    """Scratch: the neighbour whose class it takes in this round."""
    next_classes: Array
    """Scratch: its class after this round."""
    heads: Array
    """Scratch: its first contact, or -1."""


class Contacts(NamedTuple):
    """One entry per contact."""

    own: Array
    other: Array
    links: Array
    """Scratch: the next contact of the same patch, or -1."""


@kernel
def measure_patches(ids: Array, labels: Array, starts: Array, sizes: Array, classes: Array) -> None:
    """Add up the patches from the runs of equal pixels, which begin at `starts`."""
    for run in range(len(starts) - 1):
        start = np.uint64(starts[run])
        sizes[ids[start]] += starts[run + 1] - starts[run]
        classes[ids[start]] = labels[start]


@kernel
def list_contacts(
    ids: Array,
    shape: tuple[int, int, int],
    starts: Array,
    is_small: Array,
    runs: Array,
    contacts: Contacts,
) -> tuple[int, int]:
    """List the runs of the small patches, and their contacts. Returns how many there are of each.
    `ids` is the flat patch number of each pixel, and 0 where it is excluded."""
    depth, height, width = shape
    n_runs = found = 0
    for run in range(len(starts) - 1):
        runs[n_runs] = run
        n_runs += is_small[ids[np.uint64(starts[run])]]
    for run in runs[:n_runs]:
        start, stop = starts[run], starts[run + 1]
        own, row = ids[start], start // width
        z, y = row // height, row % height
        for first, length, exists in (
            (start - 1, 1, start > row * width),
            (stop, 1, stop < (row + 1) * width),
            (start - width, stop - start, y > 0),
            (start + width, stop - start, y + 1 < height),
            (start - width * height, stop - start, z > 0),
            (start + width * height, stop - start, z + 1 < depth),
        ):
            for i in range(first, first + length * exists):
                other = ids[np.uint64(i)]
                contacts.own[found], contacts.other[found] = own, other
                found += (other != own) & (other != 0)
    return n_runs, found


@kernel
def hand_over(
    patches: Patches, contacts: Contacts, count: int, min_size: int, step: int, borders: Array
) -> int:
    """One round on the first `count` contacts. Returns how many are left for the next round.

    It marks patches as unsure with `step` and `step + 1`. `borders` holds a zero for each class.
    """
    own, other, links = contacts
    heads, unsure, classes = patches.heads, patches.unsure, patches.classes
    for contact in range(count):
        links[contact], heads[own[contact]] = heads[own[contact]], contact
    # A patch's last link is -1, so that these loops visit each patch once.
    for contact in range(count):
        if links[contact] < 0:
            _choose_leader(patches, contacts, own[contact], step, borders)
    for contact in range(count):
        if links[contact] < 0:
            _follow_leader(patches, own[contact], step)
    for contact in range(count):
        if links[contact] < 0:
            patch = own[contact]
            patches.moves[patch] += patches.next_classes[patch] != classes[patch]
            classes[patch] = patches.next_classes[patch]
            heads[patch], patches.leaders[patch] = -1, patch
    for contact in range(count):
        a, b = own[contact], other[contact]
        if classes[a] == classes[b] and not (unsure[a] or unsure[b]):
            _join(patches, a, b)
    left = 0
    for contact in range(count):
        a, b = root(patches.parents, own[contact]), root(patches.parents, other[contact])
        if a != b and patches.sizes[a] < min_size and not unsure[a]:
            if 0 < unsure[b] <= step:  # The two may have joined, so its size is unknown.
                unsure[a] = step + 1
            own[left], other[left] = a, b
            left += 1
    return left


@kernel
def repaint(
    ids: Array, starts: Array, runs: Array, patches: Patches, labels: Array, unsure: Array
) -> None:
    """Give the `runs` their new classes in the flat `labels`, and flag the unsure ones' pixels."""
    for run in runs:
        patch = root(patches.parents, ids[starts[run]])
        for i in range(starts[run], starts[run + 1]):
            labels[np.uint64(i)] = patches.classes[patch]
            unsure[np.uint64(i)] = patches.unsure[patch] > 0


@helper
def _choose_leader(
    patches: Patches, contacts: Contacts, patch: int, step: int, borders: Array
) -> None:
    """Of the class that has most border among the larger neighbours, find the largest."""
    classes, leader = patches.classes, int(patch)
    contact = patches.heads[patch]
    while contact >= 0:
        other = contacts.other[contact]
        if 0 < patches.unsure[other] < step and not patches.unsure[patch]:
            patches.unsure[patch] = step
        if _is_larger(patches, other, patch):
            borders[classes[other]] += 1
            ahead = borders[classes[other]] - borders[classes[leader]]
            if classes[other] == classes[leader]:
                ahead = _is_larger(patches, other, leader)
            if ahead > 0 or (ahead == 0 and classes[other] < classes[leader]):
                leader = int(other)
        contact = contacts.links[contact]
    contact = patches.heads[patch]
    while contact >= 0:
        borders[classes[contacts.other[contact]]] = 0
        contact = contacts.links[contact]
    patches.next_classes[patch] = classes[leader]
    if patches.moves[patch] >= PATIENCE and not patches.unsure[patch]:
        patches.leaders[patch] = leader


@helper
def _follow_leader(patches: Patches, patch: int, step: int) -> None:
    """A stalled patch takes the class that its leader is about to have."""
    last = root(patches.leaders, patch)
    if last != patch:
        patches.next_classes[patch] = patches.next_classes[last]
        if patches.unsure[last]:
            patches.unsure[patch] = step


@helper
def _is_larger(patches: Patches, a: int, b: int) -> bool:
    """A strict order, so that two patches never swap classes. Equal sizes go by position, but
    stalled patches come last and go by class, which settles a checkerboard in one round."""
    if patches.sizes[a] != patches.sizes[b]:
        return bool(patches.sizes[a] > patches.sizes[b])
    rank_a = patches.classes[a] * (patches.moves[a] >= PATIENCE)
    rank_b = patches.classes[b] * (patches.moves[b] >= PATIENCE)
    return bool(rank_a < rank_b or (rank_a == rank_b and a < b))


@helper
def _join(patches: Patches, a: int, b: int) -> None:
    a, b = root(patches.parents, a), root(patches.parents, b)
    if a != b:
        first, second = min(a, b), max(a, b)
        patches.parents[second] = first
        patches.sizes[first] += patches.sizes[second]
        patches.moves[first] = 0
