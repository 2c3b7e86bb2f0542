"""The recipes that are tried for each kind of image, the likeliest first.

No one recipe is good everywhere, so each list is chosen to disagree: by value, by texture, with the
lighting removed, and by methods that allow classes of unlike size or shape. The lists are longer
than a gallery, because recipes that repeat an earlier result are passed over.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from napari_clusterseg.features.settings import Features
from napari_clusterseg.features.steps.mnf import MOST_CHANNELS as MOST_MNF_CHANNELS
from napari_clusterseg.methods import CURE, GaussianMixture, KMeans, MarkovField, Method
from napari_clusterseg.suggestions.traits import Traits

_KMEANS, _MARKOV, _GAPS = KMeans(), MarkovField(), CURE()
_MIXTURE, _TIED = GaussianMixture(), GaussianMixture(covariance="tied")
_GRAPH = CURE(linkage="graph")

_MANY_CLASSES = 32  # Above this, only k-means stays quick.
_COMPONENTS = 10  # Of many channels, for the methods whose cost grows quickly with their number.
_MNF_COMPONENTS = (3, 12)  # The least and the most. Between them, one for each class.
_PALEST_STAIN = 0.01  # The optical density that takes 2% of the light, about a camera's noise.


class Recipe(NamedTuple):
    """A method with features, and what it goes by in plain words."""

    title: str
    method: Method
    features: Features


_Row = tuple[str, Method, dict[str, Any]]


def plan(traits: Traits, counts: Sequence[int]) -> Iterator[Recipe]:
    """The recipes in the order in which to try them.

    With several numbers of classes, the first recipe comes once with each, and the others take
    them in turn.
    """
    rows = {count: _rows(traits, count) for count in counts}
    later = zip(range(1, len(rows[counts[0]])), itertools.cycle(counts))
    seen = set()
    for place, count in (*((0, count) for count in counts), *later):
        title, method, settings = rows[count][place]
        if method is not _KMEANS and count > _MANY_CLASSES:
            if place:
                continue
            method, settings = _KMEANS, {"denoise": 3} | settings
        if traits.n_channels > 2 * _COMPONENTS and method is not _MARKOV and "mnf" not in settings:
            settings = settings | {"n_components": min(max(count, _COMPONENTS), _MANY_CLASSES)}
        recipe = Recipe(title, method.replace(n_clusters=count), Features(**settings))
        if recipe[1:] not in seen:
            seen.add(recipe[1:])
            yield recipe


def _rows(traits: Traits, count: int) -> list[_Row]:
    # A logarithm of signed values would only set their signs apart.
    rough = traits.magnitude / (4 if traits.kind == "markers" else 20)
    cofactor = float(f"{min(max(rough, 1e-12), 1e12):.2g}")
    log = {} if traits.is_signed else {"transform": "asinh", "cofactor": cofactor}
    mnf = {"mnf": min(max(count, _MNF_COMPONENTS[0]), _MNF_COMPONENTS[1])}
    if traits.n_channels > MOST_MNF_CHANNELS:
        mnf = {}
    calm, calmer, blur = {"denoise": 3}, {"denoise": 4}, {"smoothing": 2}
    unit = {"scaling": "unit-length"}
    fine = {"texture": 4}
    coarse = {"texture": round(min(max(traits.extent / 25, 6), 20))}
    even, local = _flattened(traits, 8), _flattened(traits, 24)
    if traits.kind == "grey":
        return [
            ("By brightness, smoothed", _MARKOV, {}),
            ("Classes of unequal spread", _MIXTURE, calm),
            ("Ignoring the lighting", _MARKOV, even),
            ("By texture", _KMEANS, fine),
            ("Telling dark shades apart", _MARKOV, log),
            ("By gaps between shades", _GAPS, blur),
            ("Broad regions, by texture", _MIXTURE, coarse),
            ("Thin lines and spots", _TIED, even | calm),
            ("Dark or textured regions", _TIED, log | fine),
            ("Small details", _KMEANS, local | calm),
            ("Classes of unequal size", _TIED, calm),
            ("Standing out from the surroundings", _MIXTURE, even | calm),
        ]
    if traits.kind == "colour":
        # Dyes and shade multiply the light, so their amounts add up in its logarithm. But that
        # would spend the classes on the dark ground of a picture of bright objects.
        by_density = ("By depth of colour", _KMEANS, log | calmer)
        by_colour = ("By colour, smoothed", _KMEANS, {"color_space": "lab"} | calmer)
        return [
            *(_stain_rows(traits.stains) if traits.stains else ()),
            *((by_colour, by_density) if traits.has_bright_tail else (by_density, by_colour)),
            ("By subtle colours", _MARKOV, log | mnf),
            ("Ignoring the lighting", _TIED, even | calm),
            ("By texture", _KMEANS, fine),
            ("By hue, ignoring brightness", _GAPS, unit | {"denoise": 8}),
            ("Classes of unequal spread", _MIXTURE, calm),
            ("By the steadiest colours", _KMEANS, mnf),
            ("By connected colours", _GRAPH, calm),
            ("By gaps between colours", _GAPS, log | calmer),
            ("Small details", _KMEANS, local | calm),
        ]
    if traits.kind == "markers":
        # Single counts all look like edges, so only a blur pools them. Standardising would blow
        # up the nearly empty channels.
        counts, wide = log | {"scaling": "none"}, {"smoothing": 8}
        peaks = log | {"scaling": "percentile"}
        return [
            ("By the main markers", _KMEANS, counts | blur),
            ("By all markers alike", _KMEANS, peaks | blur),
            ("By proportions, ignoring brightness", _KMEANS, log | unit | blur),
            ("Broad regions", _KMEANS, counts | wide),
            ("By subtle differences", _MIXTURE, log | mnf | blur),
            ("By connected values", _GRAPH, counts | {"smoothing": 4}),
            ("Classes of unequal size", _TIED, counts | blur),
            ("By rare markers", _KMEANS, log | blur),
            ("Broad regions, by proportions", _KMEANS, log | unit | wide),
        ]
    if traits.kind == "channels":
        return [
            ("By all channels, smoothed", _MARKOV, log),
            ("By the strongest differences", _KMEANS, calm),
            ("By subtle differences", _MIXTURE, log | mnf | calmer),
            ("Classes of unequal size", _TIED, log | calmer),
            ("By proportions, ignoring brightness", _KMEANS, unit | calmer),
            ("By texture", _KMEANS, fine),
            ("Ignoring the lighting", _KMEANS, even | calm),
            ("By connected values", _GRAPH, calm),
            ("Classes of unequal spread", _MARKOV, {}),
            ("Broad regions", _TIED, blur),
            ("By gaps between values", _GAPS, calm),
        ]
    return [
        ("By the shape of the spectrum", _TIED, unit | mnf | calmer),
        ("By spectrum, smoothed", _MARKOV, {}),
        ("By subtle differences", _KMEANS, log | mnf | calmer),
        ("By connected spectra", _GRAPH, log | calmer),
        ("Classes of unequal spread", _MIXTURE, log | mnf | calmer),
        ("By spectrum and texture", _GRAPH, fine),
        ("Each pixel by itself", _KMEANS, {}),
        ("Uniform regions", _KMEANS, mnf | calmer),
        ("Ignoring brightness", _KMEANS, unit | calmer),
        ("Telling dark materials apart", _MARKOV, log),
    ]


def _stain_rows(color_space: str) -> list[_Row]:
    """For a slide. With DAB the usual question is which tissue has any, and with eosin it is where
    the nuclei are, so each leads with another recipe."""
    name, stains = {"hdab": "H and DAB", "he": "H and E"}[color_space], {"color_space": color_space}
    # Pale tissue is far nearer to the glass than to a strong stain, but not in the logarithm.
    pale = {"transform": "asinh", "cofactor": _PALEST_STAIN, "smoothing": 3}
    rows: list[_Row] = [
        (f"By {name} stains", _KMEANS, stains | pale),
        ("By stain strength", _KMEANS, stains | {"denoise": 3}),
    ]
    return rows if color_space == "hdab" else rows[::-1]


def _flattened(traits: Traits, parts: int) -> dict[str, Any]:
    """Subtracting a background that changes over one of so many parts of the image's width. The
    bound keeps the halo of a tile small."""
    most = (256 if traits.is_volume else 1024) / parts
    return {"flatten": round(min(max(traits.extent / parts, 2), most)), "flatten_mode": "subtract"}
