"""The clustering methods. Each declares its settings, and loads its kernels when it runs."""

from napari_clusterseg.methods.affinity import AffinityPropagation
from napari_clusterseg.methods.apcure import APCURE
from napari_clusterseg.methods.cure import CURE
from napari_clusterseg.methods.flicm import FLICM
from napari_clusterseg.methods.fuzzy import FuzzyCMeans
from napari_clusterseg.methods.isodata import ISODATA
from napari_clusterseg.methods.kmeans import KMeans
from napari_clusterseg.methods.markov import MarkovField
from napari_clusterseg.methods.method import Method
from napari_clusterseg.methods.mixture import GaussianMixture

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        KMeans,
        GaussianMixture,
        FuzzyCMeans,
        FLICM,
        MarkovField,
        ISODATA,
        AffinityPropagation,
        CURE,
        APCURE,
    )
}
"""Every method by name. Being here gives it a command, a reference page and the contract tests."""

__all__ = [
    "APCURE",
    "CURE",
    "FLICM",
    "ISODATA",
    "METHODS",
    "AffinityPropagation",
    "FuzzyCMeans",
    "GaussianMixture",
    "KMeans",
    "MarkovField",
    "Method",
]
