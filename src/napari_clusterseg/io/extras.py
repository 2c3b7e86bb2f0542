"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any


def import_extra(module: str, purpose: str, extra: str = "geo") -> Any:
    """The module, or a `ValueError` that says which extra `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        command = f'pip install "napari-clusterseg[{extra}]"'
        if isinstance(error, ModuleNotFoundError):
            raise ValueError(f"{purpose} need {module}. Install it with: {command}") from None
        raise ValueError(
            f"{purpose} need {module}, which fails to load ({error}). Repair it with: {command}"
        ) from None
