"""Tables as CSV files that spreadsheets open safely."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from napari_clusterseg.io.atomic import PathLike, replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: PathLike, dataframe: pd.DataFrame, *, protect: Iterable[PathLike] = ()) -> None:
    """Save a table without its index. Text that a spreadsheet would run gets a leading `'`."""
    cells = dataframe.astype(object).where(dataframe.notna(), None)
    write_rows(path, [list(cells.columns), *cells.to_numpy().tolist()], protect=protect)


def write_rows(
    path: PathLike, rows: Iterable[Sequence[Any]], *, protect: Iterable[PathLike] = ()
) -> None:
    """Save rows of cells, the header first. None is an empty cell."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_inert(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    # Without a byte-order mark, Excel reads "µm²" as Latin-1.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with replacing(path, protect) as temporary:
        temporary.write_bytes(text.encode(encoding, "backslashreplace"))


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell
