"""Kernels for the silhouette: the distances between points, and their sums by class."""

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.blocks import LANES
from napari_clusterseg.kernels.distances import squared_distance
from napari_clusterseg.kernels.jit import kernel
from napari_clusterseg.kernels.lanes import get, put, sqrt


@kernel
def pair_distances(block: Array, points: Array, out: Array) -> None:
    """Fill row `j` of `out` with the distances from `points[j]` to the pixels of `block`."""
    for i in range(0, block.shape[1], 8 * LANES):  # This much of the block stays in cache.
        stop = i + 8 * LANES if i + 8 * LANES < block.shape[1] else block.shape[1]
        for j in range(len(points)):
            for at in range(i, stop, LANES):
                put(out, (j, at), sqrt(squared_distance(block, at, points, j)))


@kernel
def sum_by_class(distances: Array, labels: Array, weights: Array, out: Array) -> None:
    """Add each row of `distances`, times its weight, to its label's row of `out`."""
    for j in range(len(distances)):
        label, weight = labels[j], weights[j]
        for i in range(0, distances.shape[1], LANES):
            put(out, (label, i), get(out, (label, i)) + get(distances, (j, i)) * weight)
