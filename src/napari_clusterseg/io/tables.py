"""Tables as CSV files that spreadsheets open safely."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.io.atomic import PathLike, replacing

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = Array | Sequence[Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: PathLike, dataframe: pd.DataFrame, *, protect: Iterable[PathLike] = ()) -> None:
    """Save a table without its index. Text that a spreadsheet would run gets a leading `'`."""
    columns = [
        column.to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
        else column.astype(object).where(column.notna(), None).tolist()
        for _, column in dataframe.items()
    ]
    write_lines(path, list(dataframe.columns), [as_lines(columns)], protect=protect)


def write_lines(
    path: PathLike, header: Sequence[Any], parts: Iterable[str], *, protect: Iterable[PathLike] = ()
) -> None:
    """Save a header, and below it some texts that `as_lines` has made."""
    text = "".join([as_lines([[name] for name in header]), *parts])
    # Without a byte-order mark, Excel reads "µm²" as Latin-1.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with replacing(path, protect, one_file=True) as temporary:
        temporary.write_bytes(text.encode(encoding, "backslashreplace"))


def as_lines(columns: Iterable[Column]) -> str:
    """The rows of these columns, which have one length, as CSV. None and NaN are empty cells."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(zip(*map(_cells, columns), strict=True))
    return buffer.getvalue()


def _cells(column: Column) -> list[Any]:
    values = column.tolist() if isinstance(column, np.ndarray) else list(column)
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
    return values if is_numeric and not np.isnan(column).any() else list(map(_cell, values))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return None if isinstance(value, float) and math.isnan(value) else value
