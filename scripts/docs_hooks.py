"""MkDocs hooks. The reference of the settings is made from their declarations."""

from typing import Literal, get_args, get_origin

import napari_clusterseg as cs

SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def on_page_markdown(markdown, **_):
    if "<!-- settings -->" not in markdown:
        return markdown
    kinds = [*cs.METHODS.values(), cs.Features, cs.Cleanup]
    return markdown.replace("<!-- settings -->", "\n\n".join(map(section, kinds)))


def section(kind):
    lines = [f"## `{kind.__name__}`", "", kind.__doc__.splitlines()[0], ""]
    lines += ["| setting | default | values | meaning |", "|---|---|---|---|"]
    for name, field in kind.model_fields.items():
        lines.append(f"| `{name}` | `{field.default!r}` | {values(field)} | {field.description} |")
    return "\n".join(lines)


def values(field):
    kinds = [field.annotation, *get_args(field.annotation)]
    words = [
        f'`"{word}"`' for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)
    ]
    bounds = [
        f"{sign} {getattr(rule, name):g}"
        for rule in field.metadata
        for name, sign in SIGNS.items()
        if hasattr(rule, name)
    ]
    return ", ".join(words + bounds)
