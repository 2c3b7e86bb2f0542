"""Names for the kinds of array that the package passes around."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Array: TypeAlias = NDArray[Any]
"""A NumPy array."""

AnyArray: TypeAlias = Any
"""A NumPy, dask or zarr array. They share no type that a checker knows."""


def _parse(value: Any, kinds: str, dtype: type) -> Array:
    array = np.array(value)
    if array.dtype.kind not in kinds or not array.size or not np.isfinite(array).all():
        raise ValueError(f"must be an array of finite {dtype.__name__} values")
    return array.astype(dtype)


_AS_LIST = PlainSerializer(np.ndarray.tolist)

Numbers: TypeAlias = Annotated[Array, PlainValidator(lambda v: _parse(v, "if", float)), _AS_LIST]
"""A finite float64 array that a model file holds."""

Indices: TypeAlias = Annotated[Array, PlainValidator(lambda v: _parse(v, "i", int)), _AS_LIST]
"""An integer array that a model file holds."""

Measures: TypeAlias = Annotated[
    Array, PlainValidator(lambda v: np.array(v, dtype=object).astype(float)), _AS_LIST
]
"""A float64 array that a model file holds, with null for NaN."""
