"""Union-find forests: uint32 arrays with each node's parent, where a root is its own."""

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.kernels.jit import helper


@helper
def root(parents: Array, node: int | np.uint64) -> int:
    """The root of a node. The way there is halved for the next time."""
    at = np.uint32(node)
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at  # type: ignore[return-value]
