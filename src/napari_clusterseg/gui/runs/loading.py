"""A new state from a saved model or a saved result. All of it is safe in a worker."""

from dataclasses import replace

import numpy as np

import napari_clusterseg as cs
from napari_clusterseg.gui.layers.placed_image import PlacedImage, coarse_mask
from napari_clusterseg.gui.runs.fit_cache import Opened
from napari_clusterseg.gui.runs.rendering import Extras, Rendered, render
from napari_clusterseg.gui.runs.request import Request
from napari_clusterseg.gui.state.replay import Replay
from napari_clusterseg.gui.state.state import DockState, Fit, last_written
from napari_clusterseg.image.image import Image
from napari_clusterseg.progress import Progress


def from_file(
    request: Request, opened: Opened, extras: Extras, replay: Replay, progress: Progress
) -> Rendered:
    """Apply the request's saved model, or take up its saved result."""
    if path := request.result_path:
        if len(opened.images) > 1:
            raise ValueError("A saved result belongs to one image. Select only its layers.")
        progress("Opening the result", 0)
        saved = cs.load_result(path, opened.images[0].image, progress)
        fit = Fit(
            saved.model,
            path=path,
            saved=saved,
            checksums=opened.checksums,
            written=last_written(path),
        )
        state = DockState((_as_saved(opened.images[0], saved.image),), fit)
        return render(state, extras, replay, None, request.view, progress)
    assert request.model_path is not None
    path = request.model_path
    fit = Fit(
        cs.load_model(path),
        path=path,
        strict=request.strict,
        checksums=opened.checksums,
        written=last_written(path),
    )
    rendered = render(DockState(opened.images, fit), extras, replay, None, request.view, progress)
    in_memory = (shown.result for shown in rendered.shown if not shown.result.image.is_lazy)
    return replace(
        rendered, problems=tuple(p for each in in_memory for p in each.misfit().problems)
    )


def _as_saved(placed: PlacedImage, image: Image) -> PlacedImage:
    """The image with the crop, the mask and the nodata that its saved result had."""
    if image.label_shape != placed.image.label_shape:
        origin = dict(zip(image.label_axes, image.origin or (), strict=False))
        starts = np.array([origin.get(axis, 0) for axis in placed.shown_axes])
        return replace(placed, levels=(image,), transform=placed.transform.shifted(starts))
    coarser = [
        replace(level, nodata=image.nodata, mask=coarse_mask(image, level))
        for level in placed.levels[1:]
    ]
    return replace(placed, levels=(image, *coarser))
