"""K-means."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import field_validator, model_validator

from napari_clusterseg.methods.method import Method, iterations, tolerance
from napari_clusterseg.settings import ClusterCount, setting

_STARTS = ("k-means++", "random", "corners")


class KMeans(Method):
    """Give each pixel to the nearest of k centres.

    The quickest method, and a good first try. With one feature and the default start, the result
    is the global optimum, which equals multi-Otsu thresholding.
    """

    name: ClassVar[str] = "kmeans"
    title: ClassVar[str] = "K-means"
    purpose: ClassVar[str] = "The quickest, and a good first try."
    criterion: ClassVar[str | None] = "inertia"

    n_clusters: ClusterCount = 4
    init: Literal["k-means++", "random", "corners"] | tuple[tuple[float, ...], ...] = setting(
        "k-means++",
        "Start",
        "k-means++ spreads the first centres out, random draws them from the pixels, and corners "
        "takes the corners of the features' bounding box. A script can give the centres.",
        advanced=True,
    )
    n_init: int = setting(
        16,
        "Restarts",
        "The most starts that are tried. It stops early once several agree on the best result, or "
        "bring no better one. More of them find a better optimum more often.",
        advanced=True,
        ge=1,
        le=1000,
    )
    max_iter: int = iterations(300)
    tol: float = tolerance(1e-4, "the centres' squared movement, over the variance within classes,")

    @model_validator(mode="before")
    @classmethod
    def _count_given_centers(cls, settings: Any) -> Any:
        centers = settings.get("init", "") if isinstance(settings, dict) else ""
        if isinstance(centers, str) or not isinstance(centers, list | tuple | np.ndarray):
            return settings
        if settings.get("n_clusters", len(centers)) != len(centers):
            raise ValueError(f"init has {len(centers)} centres, so n_clusters must be the same")
        return {**settings, "n_clusters": len(centers)}

    @field_validator("init", mode="before")
    @classmethod
    def _as_rows(cls, init: Any) -> Any:
        if isinstance(init, str) and init in _STARTS:
            return init
        try:
            rows = np.array(init, np.float64)
            return tuple(map(tuple, rows.reshape(len(rows), -1).tolist()))
        except (TypeError, ValueError):
            raise ValueError(f"must be one of {', '.join(_STARTS)}, or rows of centres") from None
