"""Connected components. Pixels connect through their faces."""

import numpy as np

from napari_clusterseg.arrays import Array


def connected_components(frame: Array) -> tuple[Array, int]:
    """Number the patches of equal value in an array of up to three axes, and count them.

    The numbers are uint32, and run from 1 in the order of the patches' first pixels. 0 stays 0.
    """
    import cc3d

    flat = np.ascontiguousarray(frame).squeeze()  # The library has quicker paths for fewer axes.
    flat = flat.reshape((1,) * (2 - flat.ndim) + flat.shape)
    ids, count = cc3d.connected_components(
        flat, connectivity=4 if flat.ndim == 2 else 6, return_N=True, out_dtype=np.uint32
    )
    return ids.reshape(frame.shape), int(count)
