"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array."""

AnyArray: TypeAlias = Any
"""A NumPy, dask or zarr array. They share no type that a checker knows."""
