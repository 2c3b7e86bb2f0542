"""The few hundred weighted points that stand for the pixels in affinity propagation."""

from napari_clusterseg.arrays import Array
from napari_clusterseg.methods.fitting import Run
from napari_clusterseg.methods.kmeans.engine import descend
from napari_clusterseg.methods.kmeans.starts import plus_plus
from napari_clusterseg.pixels.summary import Summary

_MOST_AS_THEY_ARE = 512
_SIZE = 256


def palette(summary: Summary, run: Run) -> tuple[Array, Array]:
    """Points and their weights: the summary's own if they are few, or else small clusters."""
    if summary.size <= _MOST_AS_THEY_ARE:
        return summary.space.forward(summary.features), summary.weights
    start = plus_plus(summary.thin(16 * _SIZE), _SIZE, run.random())
    owners = descend(summary, start, 6, 0.0, run.tick).owners
    masses = summary.masses(owners, _SIZE)
    return summary.means(owners, _SIZE)[masses > 0], masses[masses > 0]
