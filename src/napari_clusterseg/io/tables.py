"""Tables as CSV files that spreadsheets open safely."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.io.atomic import PathLike, replacing
from napari_clusterseg.settings import adapter

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = Array | Sequence[Any]

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_PLAIN_FLOATS = (1e-4, 1e15)  # Python writes these without an exponent.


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
    rows = map(",".join, zip(*map(_cells, columns), strict=True))
    # A row of one empty cell would read as no row.
    return "".join([row + "\r\n" if row else '""\r\n' for row in rows])


def _cells(column: Column) -> list[str]:
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf" or not len(column):
        values = column.tolist() if isinstance(column, np.ndarray) else column
        return [_text(value) if isinstance(value, str) else _cell(value) for value in values]
    # pydantic writes the same digits as Python, several times as fast, and null for NaN.
    values, is_float = column.tolist(), column.dtype.kind == "f"
    text = adapter(list[float] if is_float else list[int]).dump_json(values).decode()
    cells = text[1:-1].replace("null", "").split(",")
    if is_float:
        sizes, (low, high) = np.abs(column, dtype=np.float64), _PLAIN_FLOATS
        for i in np.flatnonzero(((sizes > 0) & (sizes < low)) | (sizes >= high)).tolist():
            cells[i] = _cell(values[i])
    return cells


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return _quoted(str(value))


@lru_cache(maxsize=1024)
def _text(text: str) -> str:
    return _quoted("'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
