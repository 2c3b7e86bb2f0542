"""Opening a job's image, with what the request says about it. The rules are all the core's."""

from contextlib import suppress
from dataclasses import dataclass

from napari_clusterseg.batch.companions import Companions
from napari_clusterseg.batch.jobs import Job
from napari_clusterseg.batch.request import Companion, Inputs
from napari_clusterseg.image import units
from napari_clusterseg.image.image import Image
from napari_clusterseg.image.regions import Regions
from napari_clusterseg.io.loading import load
from napari_clusterseg.io.masks import Mask, open_image
from napari_clusterseg.io.reading import Clouds, describe
from napari_clusterseg.io.regions import regions_on
from napari_clusterseg.io.regrid import NoOverlapError


@dataclass(frozen=True)
class Opener:
    """Opens the images of a batch, and the files that go with them."""

    inputs: Inputs
    companions: Companions

    def describe(self, job: Job) -> Image:
        """The image, still unread."""
        inputs = self.inputs
        clouds: Clouds = "keep" if inputs.keep_clouds else "exclude"
        return describe(
            job.paths, inputs.axes, position=job.position, bands=inputs.variables, clouds=clouds
        )

    def load(self, job: Job, described: Image) -> Image:
        """The image with its masks and its pixels, or with dask arrays if it is large."""
        inputs = self.inputs
        masks = [
            Mask(self.companions.file(each, job), each.values, each.invert, each.column, each.layer)
            for each in inputs.masks
        ]
        return open_image(
            load(described, inputs.lazy or None),
            masks,
            nodata=inputs.nodata,
            spacing=inputs.spacing,
            unit=units.symbol(inputs.unit),
        )

    def open(self, job: Job) -> Image:
        """`describe` and `load` in one."""
        return self.load(job, self.describe(job))

    def regions(self, companion: Companion, job: Job, image: Image) -> Regions | None:
        """The image's regions, reference or examples on its grid, or None if they mark no pixel
        of it, as happens with the tiles of a map."""
        with suppress(NoOverlapError):
            regions = regions_on(self.companions.file(companion, job), image, companion.column)
            if regions.labels.any():
                return regions
        return None
