"""The CSV files of a batch, each with the rows of every finished image."""

import csv
import io
from collections.abc import Iterable

from napari_clusterseg.batch.journal import Journal, Rows
from napari_clusterseg.io.tables import write_lines


def write_tables(journal: Journal) -> None:
    """Save classes.csv and whichever other tables the images have, in the order of the inputs."""
    entries = journal.entries()
    for name in dict.fromkeys(name for entry in entries for name in entry.columns):
        having = [entry for entry in entries if name in entry.columns]
        # Images may differ in their columns.
        header = in_order(column for entry in having for column in entry.columns[name])
        parts = (_under(header, details["tables"][name]) for details in journal.details(having))
        write_lines(journal.folder / f"{name}.csv", header, parts)


def in_order(columns: Iterable[str]) -> list[str]:
    """Each column once. The unit follows the sizes, and the channels come last."""
    return sorted(dict.fromkeys(columns), key=lambda name: (_is_of_channel(name), name == "unit"))


def _is_of_channel(column: str) -> bool:
    return column.startswith(("mean_", "std_")) and column != "mean_iou"


def _under(header: list[str], rows: Rows) -> str:
    """The rows with their cells under this header, which has all their columns."""
    if rows.columns == header:
        return rows.text
    buffer = io.StringIO()
    cells = csv.DictReader(io.StringIO(rows.text, newline=""), rows.columns)
    csv.DictWriter(buffer, header).writerows(cells)
    return buffer.getvalue()
