"""CURE: clustering using representatives."""

from typing import ClassVar, Literal

from napari_clusterseg.methods.method import Method
from napari_clusterseg.settings import ClusterCount, Settings, setting


class CureSettings(Settings):
    """The settings of the methods that merge clusters by their representatives."""

    n_representatives: int = setting(
        10,
        "Representatives",
        "How many points outline each class. More of them follow a finer shape.",
        needs="linkage",
        needs_one_of=("nearest",),
        ge=1,
        le=100_000,
    )
    shrink: float = setting(
        0.3,
        "Shrink",
        "How far the representatives move towards their class's mean. Low follows long shapes, "
        "and high resists outliers.",
        needs="linkage",
        needs_one_of=("nearest",),
        ge=0,
        le=1,
    )


class CURE(CureSettings, Method):
    """Merge the nearest clusters again and again, outlining each by a few scattered points.

    Pick it for classes that are long or curved, and have clear gaps between them.
    """

    name: ClassVar[str] = "cure"
    title: ClassVar[str] = "CURE"
    purpose: ClassVar[str] = "For long or curved classes with gaps between them."

    n_clusters: ClusterCount = 4
    linkage: Literal["nearest", "graph"] = setting(
        "nearest",
        "Merge by",
        "nearest merges the clusters whose representatives are closest. graph merges those that "
        "a graph of near neighbours connects most strongly, which suits smoothed spectra. It has "
        "no use for representatives, shrink or the outlier share.",
        choices={"nearest": "Nearest points", "graph": "Strongest connection"},
    )
    outlier_share: float = setting(
        0.001,
        "Outlier share",
        "Part-way, clusters with less than this share of the pixels are set aside as outliers.",
        advanced=True,
        needs="linkage",
        needs_one_of=("nearest",),
        ge=0,
        le=0.5,
    )
