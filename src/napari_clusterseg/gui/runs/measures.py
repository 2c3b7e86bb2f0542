"""The numbers that the dock shows about a result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import napari_clusterseg as cs
from napari_clusterseg.arrays import Array
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from napari_clusterseg.pipeline.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Measures:
    """A result's class table and scores, and for one channel the `histogram` of each class."""

    table: pd.DataFrame
    scores: dict[str, float]
    histogram: tuple[Array, Array] | None


def measure(result: Segmentation, progress: Progress) -> Iterator[Measures]:
    """Measure the classes. For a lazy image this labels the whole of it."""
    progress("Measuring", 0)
    table = result.table(progress=progress)
    scores = model_scores(result)
    if result.model.method.shows_contrast and not result.image.is_lazy:
        # Contrast is not defined for negative values.
        with suppress(ValueError):
            scores["region_contrast"] = cs.metrics.region_contrast(result.image, result.labels)
    progress("Measuring", 1)
    yield Measures(table, scores, result.histogram() if result.image.n_channels == 1 else None)


def model_scores(result: Segmentation) -> dict[str, float]:
    """The scores that the fit already knows."""
    model = result.model
    names = ("partition_coefficient", "partition_entropy")
    scores = {name: round(model.scores[name], 4) for name in names if name in model.scores}
    criterion = model.method.criterion
    return (
        {criterion: model.scores[criterion]} | scores
        if criterion and criterion in model.scores
        else scores
    )
