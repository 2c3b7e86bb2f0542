"""The order in which people sort names: B2 comes before B10."""

import re
import unicodedata

_NUMBER = re.compile(r"(\d+)")


def natural_key(name: str) -> list[str | int]:
    """What to sort a name by: its stretches of text, and the numbers between them."""
    parts = _NUMBER.split(unicodedata.normalize("NFD", name))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]
