import pickle

import numpy as np

from napari_clusterseg.io.recycling import Recycler

SHAPE, FLOAT = (2, 1024, 1024), np.dtype(np.float32)


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    recycler = Recycler()
    first = recycler.empty(SHAPE, FLOAT)
    address, view = first.ctypes.data, first[1].T[::2].view(np.uint32)
    del first
    second = recycler.empty(SHAPE, FLOAT)
    assert not np.shares_memory(second, view)
    del view
    smaller = recycler.empty((1, 1024, 1024), FLOAT)
    assert (smaller.ctypes.data, smaller.shape) == (address, (1, 1024, 1024))


def test_spare_memory_is_not_pickled():
    recycler = Recycler()
    recycler.empty(SHAPE, FLOAT)
    assert len(pickle.dumps(recycler)) < 200
