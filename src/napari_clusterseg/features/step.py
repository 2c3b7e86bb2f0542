"""What a feature step declares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from napari_clusterseg.arrays import Array
from napari_clusterseg.features.blur import CoarsePlane
from napari_clusterseg.features.planes import Planes
from napari_clusterseg.features.settings import STAINS, Features
from napari_clusterseg.tiling.boxes import NO_HALO, Box, Shape
from napari_clusterseg.tiling.tile import Tile


class Output(NamedTuple):
    """One plane that a step gives.

    Values come first: the channels, or what has become of them. Derived planes, such as indices
    and textures, follow, and each is scaled by itself. Coordinates come last.
    """

    name: str
    kind: Literal["value", "derived", "coordinate"] = "value"


def count(outputs: Sequence[Output], kind: str) -> int:
    """How many of the outputs are of this kind."""
    return sum(output.kind == kind for output in outputs)


@dataclass(frozen=True)
class StepInput:
    """What a step is built from.

    Attributes:
        planes: What the step before it gives.
        channels: The channels that are read, which are the first step's planes.
        channel_names: The fitted image's, if it had any.
        n_channels: How many channels the fitted image had.
        n_chosen: How many of `channels` are clustered. The others are only read for a step.
        is_slide: Whether the fitted image looked like a brightfield slide.
        is_first: Whether no step comes before it.
    """

    features: Features
    planes: tuple[Output, ...]
    channels: tuple[int, ...]
    channel_names: tuple[str, ...] | None
    n_channels: int
    n_chosen: int
    is_color: bool
    spatial_axes: str
    is_slide: bool = False
    is_first: bool = True

    @property
    def n_values(self) -> int:
        """How many of the planes are values."""
        return count(self.planes, "value")

    @property
    def flattens_by(self) -> str | None:
        """What `flatten_mode` comes to for this image, or None if nothing is flattened."""
        mode, color_space = self.features.flatten_mode, self.features.color_space
        if not self.features.flatten:
            return None
        if color_space in STAINS and mode != "subtract":
            return "glass"
        if mode != "auto":
            return mode
        return "subtract" if color_space == "lab" else "glass" if self.is_slide else "divide"

    def require_rgb(self) -> None:
        """Raise a `ValueError` unless there are three values to take as red, green and blue."""
        if self.n_values != 3:
            raise ValueError(
                f'color_space="{self.features.color_space}" needs red, green and blue, but '
                f"{self.n_values} channels are in use. Choose three with channels."
            )


class Observations(Protocol):
    """The planes that a step is given, over all of what it learns from, without hot pixels.

    Nothing is read until one of these is called.
    """

    @property
    def shape(self) -> Shape:
        """The size of the first image along T, Z, Y and X."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """Its pixel size along Z, Y and X, in the units of the settings' lengths."""

    def sample(self) -> tuple[Array, Array]:
        """`(n, planes)` rows that stand for the pixels, and how many each stands for."""

    def located_sample(self) -> tuple[Array, Array, Array]:
        """The same, and `(n, 4)`: where along T, Z, Y and X each pixel lies."""

    def windows(self, count: int) -> list[Tile]:
        """This many small windows spread over each image, or all of a small one.
        They cost no pass over it."""


@dataclass(frozen=True, eq=False)
class Step(ABC):
    """One operation on the planes of a box.

    Attributes:
        inputs: The planes that it is given.
        learned: What `learn` returned, if it has a `scope`.
    """

    inputs: tuple[Output, ...]
    learned: Array | None = field(default=None, kw_only=True)

    name: ClassVar[str]
    """The key of what it learned in a model file."""
    takes_integers: ClassVar[bool] = False
    """Whether, as the first step, it can work on `Planes.of_integers`."""

    @classmethod
    @abstractmethod
    def of(cls, given: StepInput) -> Self | None:
        """The step, or None if the settings don't ask for it. It raises a `ValueError` if it
        can't work on these planes."""

    @classmethod
    def extra_channels(cls, features: Features) -> Sequence[int | str]:
        """The channels that it needs, whether or not they are chosen for clustering."""
        return ()

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The planes that it gives."""
        return self.inputs

    @property
    def n_values(self) -> int:
        """How many of the planes that it is given are values."""
        return count(self.inputs, "value")

    @property
    def is_pointwise(self) -> bool:
        """Whether equal values give equal outputs, wherever in one image they lie."""
        return True

    @property
    def keeps_units(self) -> bool:
        """Whether the values are still the chosen channels, in the image's own units."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether a shift and a gain of the image do no more than shift and scale its outputs."""
        return False

    @property
    def ignores_gain(self) -> bool:
        """Whether a gain of the image leaves its values as they are."""
        return False

    @property
    def scope(self) -> Literal["fit", "image", "frame"] | None:
        """What it must first learn from: the fitted images, once, which the model then keeps; or
        each image or frame that it meets."""
        return None

    @property
    def learned_shape(self) -> tuple[int, ...]:
        """The shape of what it learns, which a loaded model must match."""
        return ()

    def learn(self, seen: Observations) -> Array:
        """What it needs to know, as float64. Frames' arrays are stacked along a new first axis,
        with zeros for a frame that has no included pixel."""
        raise NotImplementedError

    def halo(self, spacing: tuple[float, ...], shape: Shape) -> Shape:
        """How far beyond a box it reads along T, Z, Y and X, in an image of this shape."""
        return NO_HALO

    @abstractmethod
    def apply(self, planes: Planes, box: Box) -> Planes:
        """The outputs in `box`, from planes that cover it and its halo."""

    def read(self, tile: Tile, box: Box, first_frame: int) -> Planes | None:
        """As the first step, the same straight from the image's own values, if it can do that
        better than from planes. `first_frame` is where the image starts in the uncropped one."""
        return None


@dataclass(frozen=True, eq=False)
class WideStep(Step):
    """A step that needs its halo only for some wide blurs. Those are small enough to keep for a
    later pass, where the features themselves are not."""

    expands_alone: ClassVar[bool] = False
    """Whether `expand` reads none of the planes' values. A later pass then reads no pixel."""

    @property
    def is_pointwise(self) -> bool:
        return False

    @abstractmethod
    def condense(self, planes: Planes, box: Box) -> list[CoarsePlane]:
        """The blurs in `box`, from planes that cover it and its halo. It leaves them unchanged."""

    @abstractmethod
    def expand(self, planes: Planes, box: Box, blurs: list[CoarsePlane]) -> Planes:
        """The outputs in `box`, from planes that cover at least that."""

    def apply(self, planes: Planes, box: Box) -> Planes:
        return self.expand(planes, box, self.condense(planes, box))


@dataclass(frozen=True, eq=False)
class AffineStep(Step):
    """A shift and a gain of each plane. As the first step it is part of reading the image, so
    that no precision is lost before it."""

    @abstractmethod
    def coefficients(self, frames: range) -> tuple[Array, Array]:
        """The offset and the gain, each `(frames or 1, planes)`, for these frames of the
        uncropped image."""

    def read(self, tile: Tile, box: Box, first_frame: int) -> Planes:
        frames = range(box[0].start + first_frame, box[0].stop + first_frame)
        return Planes.of(tile, box, *self.coefficients(frames))

    def apply(self, planes: Planes, box: Box) -> Planes:
        return replace(planes, block=self.read(planes.tile(), box, planes.origin[0]).block)
