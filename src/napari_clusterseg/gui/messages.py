"""The core's errors and warnings, with the dock's labels in place of Python's keywords."""

import re
from functools import cache

from pydantic.fields import FieldInfo

from napari_clusterseg.features.settings import Features
from napari_clusterseg.labels.cleanup import Cleanup
from napari_clusterseg.methods import METHODS
from napari_clusterseg.settings import Display, Settings

_IMAGE_PAGE = {"axes": "Axes", "nodata": "Leave out"}

# Remedies that are no setting of a form, or whose keyword is also an ordinary word.
_PHRASES = {
    r"apply the model with strict=False": 'click "Apply anyway"',
    r"\bwith cs\.read\b(?!\()": "with the ClusterSeg reader",
    r"\bPass the image that\b": "Choose the image that",
    r"(Pass the image as a dask array|Open it with lazy=True).*": (
        "Open its file with the ClusterSeg reader, which leaves a large image on disk."
    ),
    r"\bclean\(min_size=\.\.\.\)": '"Smallest patch" on the Correct page',
    r"specks with min_size": 'specks with "Least size"',
    r"Name the column of (.+) that holds the values \[.*\]": (
        r'All the polygons of \1 count as inside, so leave "Mask values" empty'
    ),
    r"\btogether as a list\b": "with File > Open Files as Stack",
    r"Choose one with layer\b": "Open the file in napari, and choose the one that you mean",
    r"\bwith channels\.": 'under "Channels".',
    r" to cluster such pixels too\.": ".",
    r"\bor damping\.": 'or "Damping".',
    r"\bturn normalize off\b": 'set "Normalise" to "No"',
    r"\bunit-length scaling\b": 'scaling="unit-length"',
    r"\bmnf takes\b": '"Cleanest mixes" takes',
    r"\bCIELAB has\b": 'color_space="lab" has',
    r"\bflatten with flatten_mode=": "set flatten_mode=",
    r"\bFeatures\((\w+)(?:=\.\.\.|(=[^()]+))\)": r"\1\2",
}

# A name that is quoted, or is part of a path, is the user's own.
_KEYWORD = re.compile(
    r"(?:\b(?P<verb>[Ss]et|Use) )?(?<![\w/\\.'\"-])(?P<name>[a-z]+(?:_[a-z]+)*)"
    r'(?:=(?P<value>"[^"]*"|-?[\d.e+-]*\d(?!\.?\w))|(?![\w/\\\'"=-]|\.\w))'
)


def in_labels(message: str) -> str:
    """The message as the dock says it: 'Set "Even it by" to …' for 'Set flatten_mode=…'."""
    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement, message)
    return _KEYWORD.sub(_relabelled, message)


def _relabelled(found: re.Match[str]) -> str:
    verb, name, value = found["verb"], found["name"], found["value"]
    field = _fields().get(name)
    is_keyword = value or "_" in name or (verb and verb != "Use")
    if not is_keyword or (field is None and name not in _IMAGE_PAGE):
        return found[0]
    if field is None:
        label = f'"{_IMAGE_PAGE[name]}"' + " on the Image page" * bool(verb)
    else:
        display = Display.of(field)
        label = f'"{field.title}"' + " (under Advanced)" * display.advanced
        if value and (choice := display.choices.get(value.strip('"'))):
            value = f'"{choice}"'
    if not verb:
        return f"{label} set to {value}" if value else label
    return f"{verb.replace('Use', 'Set')} {label}" + (f" to {value}" if value else "")


@cache
def _fields() -> dict[str, FieldInfo]:
    """Every setting that the dock has a control for. `position` is also a keyword of `read`."""
    kinds: list[type[Settings]] = [*METHODS.values(), Features, Cleanup]
    fields = {name: field for kind in kinds for name, field in kind.model_fields.items()}
    del fields["position"]
    return fields
