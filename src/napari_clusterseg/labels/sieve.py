"""The sieve, which hands patches of fewer than `min_size` pixels to their neighbours.

It works in rounds. In each, every small patch takes the class that it borders most among its
larger neighbours, and touching patches of one class join. In a regular pattern such as a
checkerboard the neighbours move away at the same time, round after round. So a patch that is
stalled in this way takes the class that its neighbour is about to have.

The result is that of the whole frame, however it is tiled. A tile keeps track of the patches whose
fate depends on pixels beyond its halo. If it holds any, it is done again with a wider halo.
"""

import math
from functools import partial

import numpy as np

from napari_clusterseg.arrays import AnyArray, Array, as_dask
from napari_clusterseg.image.image import Image
from napari_clusterseg.kernels import sieve as kernels
from napari_clusterseg.labels.components import connected_components
from napari_clusterseg.progress import Tick
from napari_clusterseg.tiling import passes
from napari_clusterseg.tiling.boxes import Box, Shape, Tiling, grow, whole, within
from napari_clusterseg.tiling.canonical import CanonicalImage
from napari_clusterseg.tiling.memory import require

_TILE_PIXELS = {2: 2**20, 3: 2**23}
_LEAST_HALO = 2 * kernels.PATIENCE + 8  # Doubt spreads by two patches in each round.
_HALO_IN_PATCH_WIDTHS = 7
_HALO_GROWTH = 3
_BYTES_PER_PIXEL = 16


def sieve(image: Image, labels: AnyArray, min_size: int, tick: Tick) -> AnyArray:
    """The labels without small patches. Label 0 neither changes nor spreads."""
    canonical = CanonicalImage.of_labels(image, labels)
    ndim = max(1, sum(size > 1 for size in canonical.shape[1:]))
    reach = max(_LEAST_HALO, math.ceil(_HALO_IN_PATCH_WIDTHS * min_size ** (1 / ndim)))
    halo = (0, *(min(reach, size - 1) for size in canonical.shape[1:]))
    work = partial(_sieve_box, canonical, min_size, halo)
    tiling = Tiling(_TILE_PIXELS[max(ndim, 2)], halo)
    return passes.render(canonical, tiling, work, image.label_axes, labels.dtype, tick=tick)


def _sieve_box(
    everything: CanonicalImage, min_size: int, halo: Shape, canonical: CanonicalImage, box: Box
) -> Array:
    outer = grow(box, halo, canonical.shape)
    labels = canonical.labels_in(outer).copy()
    while True:
        cuts = [
            (axis, end)
            for axis, (span, size) in enumerate(zip(outer[1:], canonical.shape[1:], strict=True))
            for end, is_cut in ((0, span.start > 0), (-1, span.stop < size))
            if is_cut
        ]
        inner = within(box, outer)
        if not any([_sieve_frame(frame, min_size, cuts)[inner[1:]].any() for frame in labels]):  # noqa: C419
            return labels[inner][..., None]
        halo = tuple(_HALO_GROWTH * reach for reach in halo)
        outer = grow(box, halo, canonical.shape)
        labels = _read_again(everything, outer)


def _read_again(everything: CanonicalImage, box: Box) -> Array:
    """A copy of the labels in a box that reaches beyond the chunk at hand."""
    if not everything.is_lazy:
        return everything.labels_in(box).copy()
    part = as_dask(everything.data[within(box, whole(everything.shape))])
    # This runs inside a dask task, whose scheduler may have no thread to spare.
    return np.array(part.compute(scheduler="synchronous")[..., 0], order="C")


def _sieve_frame(labels: Array, min_size: int, cuts: list[tuple[int, int]]) -> Array:
    """Sieve `(Z, Y, X)` labels in place, and return which pixels are unsure. `cuts` has the axis
    and the end of each face beyond which the image goes on."""
    require(labels.size * _BYTES_PER_PIXEL, "The clean-up", "Lower min_size.")
    ids, count = connected_components(labels)
    flat, starts = labels.ravel(), _run_starts(labels)
    patches = _patches(ids.ravel(), count + 1, flat, starts)
    is_small = patches.sizes < min_size
    is_small[0] = False
    for axis, end in cuts:
        face = np.moveaxis(ids, axis, 0)[end]
        patches.unsure[face] = is_small[face]

    faces = 2 * sum(size > 1 for size in labels.shape) * int(patches.sizes @ is_small) + 1
    own, other = np.empty((2, faces), np.uint32)
    contacts = kernels.Contacts(own, other, np.empty(faces, np.int32))
    runs, (depth, height, width) = np.empty(len(starts), np.int64), labels.shape
    n_runs, left = kernels.list_contacts(
        ids.ravel(), (depth, height, width), starts, is_small, runs, contacts
    )
    borders, step = np.zeros(int(patches.classes.max()) + 1, np.int64), 2
    while left:
        left = kernels.hand_over(patches, contacts, left, min_size, step, borders)
        step += 2
    unsure = np.zeros(labels.shape, bool)
    kernels.repaint(ids.ravel(), starts, runs[:n_runs], patches, flat, unsure.ravel())
    return unsure


def _run_starts(labels: Array) -> Array:
    """The flat index at which each run of equal labels in a row starts, and then their size."""
    flat, is_start = labels.ravel(), np.empty(labels.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:-1])
    is_start[:: labels.shape[-1]] = True
    return np.flatnonzero(is_start)


def _patches(ids: Array, count: int, labels: Array, starts: Array) -> kernels.Patches:
    sizes, classes = np.zeros(count, np.int64), np.zeros(count, np.uint16)
    kernels.measure_patches(ids, labels, starts, sizes, classes)
    return kernels.Patches(
        parents=np.arange(count, dtype=np.uint32),
        sizes=sizes,
        classes=classes,
        moves=np.zeros(count, np.int32),
        unsure=np.zeros(count, np.int32),
        leaders=np.arange(count, dtype=np.uint32),
        next_classes=classes.copy(),
        heads=np.full(count, -1, np.int32),
    )
