"""The rows that one image adds to the tables of a batch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_clusterseg.arrays import Array
from napari_clusterseg.batch.journal import Cell, Rows
from napari_clusterseg.batch.tables import in_order
from napari_clusterseg.errors import listed, warn
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.io.tables import Column
from napari_clusterseg.pipeline.segmentation import Model, Segmentation
from napari_clusterseg.progress import Progress

_FEW_CHANNELS = 8
_NEARLY_ALL = 0.999


class ClassTotals(NamedTuple):
    """By label: the number of pixels, and the means of the channels if there are only a few."""

    pixels: Array
    means: dict[str, Array]


def class_numbers(classes: Sequence[int | str], model: Model) -> list[int]:
    """The labels of classes that are given by number or by name, each once."""
    by_name = {model.names[label - 1].casefold(): label for label in model.classes.in_use[::-1]}
    for each in classes:
        if isinstance(each, str) and each.casefold() not in by_name:
            names = listed([model.names[label - 1] for label in model.classes.in_use])
            raise ValueError(f"There is no class named {each!r}. The classes are {names}.")
    numbers = [by_name[each.casefold()] if isinstance(each, str) else each for each in classes]
    model.classes.checked(numbers)
    return list(dict.fromkeys(numbers))


@dataclass
class Measurements:
    """Measures one result.

    Attributes:
        image: What goes in the `file` column.
        tables: The rows so far, by the name of their CSV file.
        facts: Their main figures in words, for the report.
    """

    result: Segmentation
    image: str
    progress: Progress
    tables: dict[str, Rows] = field(default_factory=dict)
    facts: list[str] = field(default_factory=list)

    def add_classes(self, per_frame: bool) -> ClassTotals:
        """Measure the classes, and return their totals over all frames."""
        columns, unit = self.result.columns(per_frame, self.progress)
        self._add("classes", columns, unit=unit)
        total = partial(np.bincount, columns["label"], minlength=self.result.n_clusters + 1)
        pixels, names = total(columns["pixels"]), [n for n in columns if n.startswith("mean_")]
        if (labelled := pixels.sum() / math.prod(self.result.image.label_shape)) < _NEARLY_ALL:
            self.facts.append(f"The shares are of {labelled:.1%} of the image.")
        means = {
            name.removeprefix("mean_"): total(np.nan_to_num(columns[name] * columns["pixels"]))
            / np.maximum(pixels, 1)
            for name in (names if len(names) <= _FEW_CHANNELS else ())
        }
        return ClassTotals(pixels, means)

    def add_regions(self, regions: Regions, per_frame: bool) -> None:
        """Measure the classes within each region."""
        columns, unit = self.result.columns(per_frame, self.progress, regions=regions)
        self._add("regions", columns, unit=unit)
        self.facts.append(f"Regions: {len(np.unique(columns['region'])):,}")

    def add_objects(self, labels: Sequence[int], split: bool) -> Array:
        """Measure the objects of these classes, and return them numbered through all of them."""
        result, everything, count = self.result, None, 0
        for label in labels:
            objects = result.objects(label, split, progress=self.progress)
            columns, unit = result.measure_objects(objects, self.progress)
            found, name = len(columns["label"]), result.names[label - 1]
            classes: dict[str, Column] = {"class": np.full(found, label), "name": [name] * found}
            self._add(
                "objects", {**classes, **columns, "label": columns["label"] + count}, unit=unit
            )
            self.facts.append(f"Objects of {name}: {found:,}")
            if everything is not None:
                # Parting objects may fill holes, in which an earlier class's objects stay.
                objects = np.where(
                    everything == 0, (objects + np.uint32(count)) * (objects > 0), everything
                )
            everything, count = objects, count + found
        assert everything is not None
        return everything

    def add_agreement(self, reference: Regions) -> None:
        """Score the labels. Classes without the reference's names are paired with its own."""
        from napari_clusterseg.metrics.reference import (
            NothingToScoreError,
            agreement,
            goes_by_names,
        )

        match = not goes_by_names(self.result, reference)
        try:
            score = agreement(self.result, reference, match, progress=self.progress)
        except NothingToScoreError as error:
            warn(str(error))
            return
        overall = {name: getattr(score, name) for name in ("accuracy", "mean_iou", "kappa")}
        self._add(
            "agreement", {str(k): v.to_numpy() for k, v in score.per_class.items()}, **overall
        )
        rows, columns = np.nonzero(counts := score.confusion.to_numpy())
        confusion = {
            "truth": score.confusion.index.to_numpy()[rows],
            "labels": score.confusion.columns.to_numpy()[columns],
        }
        self._add("confusion", {**confusion, "pixels": counts[rows, columns]})
        self.facts.append(
            f"Against the reference{', with the classes paired' * match}: accuracy "
            f"{score.accuracy:.1%}, mean IoU {score.mean_iou:.1%}, kappa {score.kappa:.2f}"
            + f". {score.excluded:,} of its pixels are excluded, and not scored"
            * bool(score.excluded)
        )

    def _add(self, name: str, columns: Mapping[str, Column], **constants: Cell) -> None:
        count = len(next(iter(columns.values())))
        table = {"file": [self.image] * count, **columns}
        table |= {column: [value] * count for column, value in constants.items()}
        rows = Rows.of({column: table[column] for column in in_order(table)})
        earlier = self.tables[name].text if name in self.tables else ""
        self.tables[name] = rows._replace(text=earlier + rows.text)
