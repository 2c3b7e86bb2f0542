"""The Python that repeats what the dock shows."""

from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_clusterseg import io
from napari_clusterseg.gui.layers.checksum import checksum, finest_level, layer_checksum
from napari_clusterseg.gui.layers.placed_image import PlacedImage
from napari_clusterseg.gui.state.replay import placed_now
from napari_clusterseg.gui.state.source_code import Code, call
from napari_clusterseg.gui.state.state import DockState, Fit, last_written
from napari_clusterseg.image.image import Image


def script(state: DockState, layers: Iterable[Layer]) -> str:
    """A script that ends with the state's `result` and `model`.

    It reads an image's file if that is enough, and else takes the viewer's `layers` by the
    names that they have now.
    """
    present = {layer.unique_id: layer for layer in layers}
    _check_pixels(state, present)
    _check_file(state.fit)
    fit, count = state.fit, len(state.images)
    suffixes = [""] if count == 1 else [f"_{n}" for n in range(1, count + 1)]
    images, results = ([Code(stem + n) for n in suffixes] for stem in ("image", "result"))
    body, afterwards = [], []
    for image, result, then, now in zip(
        images, results, state.images, placed_now(state), strict=True
    ):
        body.append(f"{image} = {_opening(then, present)}")
        if now is not then:
            # The pixel size shapes the filters, so the labels need the one they were made with.
            body.append(f"{image} = {_calibrated(image, then.image)}")
            calibrated = _calibrated(Code(f"{result}.image"), now.image)
            afterwards.append(f"{result} = {call('replace', result, image=calibrated)}")
    if fit.saved:
        body.append(f"{results[0]} = {call('cs.load_result', str(fit.path), images[0])}")
    else:
        body.append(f"model = {_model(state, images)}")
        strict = None if fit.strict else False
        body += [
            f"{result} = {call('model.apply', image, strict=strict)}"
            for result, image in zip(results, images, strict=True)
        ]
    body += [line for edit in state.edits for line in edit.code(results)]
    body += afterwards
    if state.edits or fit.saved:
        body.append(f"model = {results[0]}.model")
    head = ["from dataclasses import replace", ""] if afterwards else []
    head.append("import napari_clusterseg as cs")
    if any(" = layer_image(" in line for line in body):
        head.append("from napari_clusterseg.gui import layer_image")
    return "\n".join([*head, "", *body]) + "\n"


def _check_pixels(state: DockState, present: Mapping[Hashable, Layer]) -> None:
    if state.fit.is_first_look:
        raise ValueError("This is only a first look, which no script repeats. Click Run first.")
    for placed, then in zip(state.images, state.fit.checksums, strict=False):
        chosen, mask = placed.input, placed.input.mask
        now = [
            finest_level(present[own.id]) if own.id in present else own.levels[0]
            for own in chosen.layers
        ]
        is_same = checksum(now) == then
        if mask and mask.id in present:
            is_same &= layer_checksum(present[mask.id]) == mask.checksum
        if not is_same:
            raise ValueError(
                f"The pixels or the mask of {chosen.name!r} have changed since this result, so "
                "no script can repeat it. Click Run, and then copy the Python."
            )


def _check_file(fit: Fit) -> None:
    if fit.path and last_written(fit.path) != fit.written:
        button = "Continue a result" if fit.saved else "Apply a model"
        raise ValueError(
            f"{fit.path.name} has changed since it was opened, so no script can start from it. "
            f"Save your work, open it with {button}, and then copy the Python."
        )


def _model(state: DockState, names: list[Code]) -> Code:
    fit, model = state.fit, state.fit.model
    if fit.path:
        return call("cs.load_model", str(fit.path))
    if fit.regions:
        names = [call(f"{n}.crop", dict(part)) for n, part in zip(names, fit.regions, strict=True)]
    features = None if model.features == type(model.features)() else model.features
    images = names[0] if len(names) == 1 else names
    return call("cs.fit", images, model.method, features=features, seed=model.seed)


def _calibrated(name: Code, image: Image) -> Code:
    fields = ("spacing", "unit", "translation")
    return Code(f"replace({name}, {', '.join(f'{f}={getattr(image, f)!r}' for f in fields)})")


def _opening(placed: PlacedImage, present: Mapping[Hashable, Layer]) -> Code:
    chosen = placed.input
    if path := _sufficient_file(placed):
        return call("cs.read", str(path), axes=chosen.axes, position=placed.image.position)

    def layer(identity: Hashable, old_name: str) -> Code:
        if identity not in present:
            raise ValueError(f"The script needs the layer {old_name!r}, which has been removed.")
        return Code(f"viewer.layers[{present[identity].name!r}]")

    layers = [layer(each.id, each.name) for each in chosen.layers]
    keywords: dict[str, Any] = {"axes": chosen.axes, "nodata": chosen.nodata}
    if mask := chosen.mask:
        keywords["mask"] = str(mask.path) if mask.id is None else layer(mask.id, mask.name)
        keywords |= {"mask_values": mask.values, "invert": mask.invert or None}
    return call("layer_image", layers[0] if len(layers) == 1 else layers, **keywords)


def _sufficient_file(placed: PlacedImage) -> Path | None:
    """The layer's file, if reading it gives this very image."""
    chosen, data = placed.input, placed.image.data
    path = chosen.layers[0].path
    if not (path and placed.is_its_file and chosen.mask is None and chosen.nodata is None):
        return None
    if not isinstance(data, np.ndarray):
        return path
    try:
        stored = io.read(path, axes=chosen.axes, position=placed.image.position)
    except (ValueError, OSError):
        return None
    if sorted(stored.axes) != sorted(placed.image.axes):
        return None
    arranged = np.transpose(stored.data, [stored.axes.index(axis) for axis in placed.image.axes])
    return path if np.array_equal(arranged, data, equal_nan=True) else None
