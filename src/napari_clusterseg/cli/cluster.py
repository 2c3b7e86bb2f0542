"""The connection to a `dask.distributed` cluster."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any


def connected(address: str | None) -> AbstractContextManager[Any]:
    """Within this, dask work runs on the cluster at `address`, or on threads if there is none."""
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs: pip install "napari-clusterseg[cluster]"') from None
    return Client(address)
