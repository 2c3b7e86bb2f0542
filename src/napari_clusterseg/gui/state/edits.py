"""The changes that a user can make to a result. Each knows its effect and its line of Python."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from napari_clusterseg.features.settings import Features
from napari_clusterseg.gui.state.source_code import Code, call, literal
from napari_clusterseg.labels.cleanup import Cleanup
from napari_clusterseg.methods import Method
from napari_clusterseg.pipeline.segmentation import Segmentation
from napari_clusterseg.progress import Progress
from napari_clusterseg.refine.examples import Examples

Results: TypeAlias = tuple[Segmentation, ...]
"""One result for each of the images that share a model."""


def strokes_of(result: Segmentation) -> Examples:
    """The strokes that a result has learned from, which may be none."""
    return result.examples or Examples.empty(result.image.label_shape)


class Edit(ABC):
    """One step that Undo takes back."""

    title: ClassVar[str]
    """Its name in the tooltips of Undo and Redo, such as "merging"."""
    renumbers: ClassVar[bool] = False
    """Whether the class numbers mean something else afterwards."""
    relabels: ClassVar[bool] = True
    """Whether it can change a pixel's label."""

    @property
    def corrects(self) -> bool:
        """Whether it is work on the labels that a new run does not repeat."""
        return self.relabels and not isinstance(self, Clean)

    @abstractmethod
    def apply(self, results: Results, progress: Progress | None) -> Results:
        """The edited results."""

    @abstractmethod
    def code(self, names: Sequence[str]) -> list[str]:
        """The lines of a script that do the same to the results in these variables."""

    def replaces(self, earlier: Edit) -> bool:
        """Whether this edit takes the place of the one just before it, which is then dropped."""
        return False


class MethodEdit(Edit):
    """An edit that is one call of a method of `Segmentation`."""

    @abstractmethod
    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        """Make the call on one result."""

    @abstractmethod
    def call(self) -> str:
        """The call as Python, such as "merge([1, 2])"."""


class ClassEdit(MethodEdit):
    """An edit of the classes, which does the same to each image's result."""

    def apply(self, results: Results, progress: Progress | None) -> Results:
        return tuple(self.change(result, progress) for result in results)

    def code(self, names: Sequence[str]) -> list[str]:
        return [f"{name} = {name}.{self.call()}" for name in names]


@dataclass(frozen=True, eq=False)
class Rename(ClassEdit):
    """Names for some classes."""

    names: Mapping[int, str]
    title, relabels = "naming", False

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.rename(self.names)

    def call(self) -> str:
        return call("rename", dict(self.names))


@dataclass(frozen=True, eq=False)
class SetColors(ClassEdit):
    """Colours, as "#rrggbb", for some classes."""

    colors: Mapping[int, str]
    title, relabels = "colouring", False

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.with_colors(self.colors)

    def call(self) -> str:
        return call("with_colors", dict(self.colors))


@dataclass(frozen=True, eq=False)
class AddClass(ClassEdit):
    """One more class, which has no pixels until it is painted."""

    title = "adding a class"

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.add_class()

    def call(self) -> str:
        return call("add_class")


@dataclass(frozen=True, eq=False)
class Merge(ClassEdit):
    """Several classes joined into the lowest of them."""

    labels: Sequence[int]
    title, renumbers = "merging", True

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.merge(self.labels)

    def call(self) -> str:
        return call("merge", list(self.labels))


@dataclass(frozen=True, eq=False)
class Recode(ClassEdit):
    """New numbers for some classes. 0 discards a class."""

    numbers: Mapping[int, int]
    title, renumbers = "discarding or renumbering", True

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.recode(self.numbers)

    def call(self) -> str:
        return call("recode", dict(self.numbers))


@dataclass(frozen=True, eq=False)
class Group(ClassEdit):
    """Similar classes joined until `count` are left."""

    count: int
    title, renumbers = "grouping", True

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.group(self.count)

    def call(self) -> str:
        return call("group", self.count)


@dataclass(frozen=True, eq=False)
class Clean(ClassEdit):
    """A clean-up, in place of any earlier one."""

    cleanup: Cleanup
    title = "cleaning up"

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.clean(**dict(self.cleanup), progress=progress)

    def call(self) -> str:
        return call("clean", **dict(self.cleanup))

    def replaces(self, earlier: Edit) -> bool:
        return isinstance(earlier, Clean)


@dataclass(frozen=True, eq=False)
class ImageEdit(MethodEdit):
    """An edit that is made on the result of one image. The other results take its classes."""

    image: int

    def apply(self, results: Results, progress: Progress | None) -> Results:
        own = self.change(results[self.image], progress)
        return tuple(
            own if index == self.image else result.with_model(own.model, progress=progress)
            for index, result in enumerate(results)
        )

    def code(self, names: Sequence[str]) -> list[str]:
        own = names[self.image]
        others = [f"{name} = {name}.with_model({own}.model)" for name in names if name != own]
        return [f"{own} = {own}.{self.call()}", *others]


@dataclass(frozen=True, eq=False)
class Split(ImageEdit):
    """One class clustered again."""

    label: int
    method: Method
    features: Features
    title, renumbers = "splitting", True

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.split(self.label, self.method, self.features, progress=progress)

    def call(self) -> str:
        return call("split", self.label, self.method, features=self.features)


@dataclass(frozen=True, eq=False)
class Paint(ImageEdit):
    """All the plain painting on an image's labels, which teaches the model nothing."""

    pixels: Examples
    title = "painting"

    def change(self, result: Segmentation, progress: Progress | None) -> Segmentation:
        return result.with_painting(self.pixels)

    def call(self) -> str:
        return call("with_painting", self.pixels)

    def replaces(self, earlier: Edit) -> bool:
        return isinstance(earlier, Paint) and earlier.image == self.image


@dataclass(frozen=True, eq=False)
class Teach(Edit):
    """All the strokes on each image, which refine the model. With none, it is unrefined again."""

    strokes: tuple[Examples, ...]
    title = "the stroke"

    def apply(self, results: Results, progress: Progress | None) -> Results:
        first = results[0]
        if not any(self.strokes):
            model = first.model.without_refinement()
        elif len(results) == 1:
            return (first.refine(self.strokes[0], progress=progress),)
        else:
            model = first.model.refine(results, self.strokes, progress=progress)
        return tuple(
            result.with_model(model, own, progress=progress)
            for result, own in zip(results, self.strokes, strict=True)
        )

    def code(self, names: Sequence[str]) -> list[str]:
        first = names[0]
        lines = [f"strokes = {literal(list(self.strokes))}"]
        if not any(self.strokes):
            lines.append(f"model = {first}.model.without_refinement()")
        elif len(names) == 1:
            return [f"{first} = {call(f'{first}.refine', self.strokes[0])}"]
        else:
            images = list(map(Code, names))
            lines.append(f"model = {call(f'{first}.model.refine', images, Code('strokes'))}")
        return lines + [
            f"{name} = {name}.with_model(model, strokes[{index}])"
            for index, name in enumerate(names)
        ]

    def replaces(self, earlier: Edit) -> bool:
        return isinstance(earlier, Teach)
