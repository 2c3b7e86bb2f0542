"""Asking for a file's name. A dock's first dialog starts beside the image, and each later one
where it last saved."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from napari.layers import Image
from napari.utils.history import get_save_history, update_save_history
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox, QWidget

from napari_clusterseg.gui.layers.origin import file_of
from napari_clusterseg.gui.presenter import Presenter
from napari_clusterseg.gui.wording import count, file_name

_last_folders: WeakKeyDictionary[Presenter, Path] = WeakKeyDictionary()


def ask_save_path(
    parent: QWidget, dock: Presenter, title: str, name: str, formats: Mapping[str, Sequence[str]]
) -> Path | None:
    """Where to save, or None if the user declines. The first of `formats` is the default."""
    filters = {
        f"{kind} ({' '.join('*' + e for e in ends)})": ends for kind, ends in formats.items()
    }
    default = next(iter(filters.values()))
    start = _start_folder(dock) / (file_name(name) + default[0])
    chosen, used = QFileDialog.getSaveFileName(parent, title, str(start), ";;".join(filters))
    if not chosen:
        return None
    if not chosen.lower().endswith(tuple(end for ends in filters.values() for end in ends)):
        chosen += filters.get(used, default)[0]
        # The dialog has asked only about the name as it was typed.
        if not may_replace(parent, title, [Path(chosen)]):
            return None
    update_save_history(chosen)
    _last_folders[dock] = Path(chosen).parent
    return Path(chosen)


def may_replace(parent: QWidget, title: str, paths: Sequence[Path]) -> bool:
    """Whether none of these files exists, or the user agrees to replace those that do."""
    names = sorted(path.name for path in paths if path.exists())
    if not names:
        return True
    files = f"{count(len(names), 'existing file')}, such as" if names[1:] else "the existing file"
    buttons = QMessageBox.StandardButton
    box = QMessageBox(parent)
    box.setWindowTitle(title)
    box.setIcon(QMessageBox.Icon.Question)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"Replace {files} {names[0]}?")
    box.setStandardButtons(buttons.Yes | buttons.No)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def ask_open_path(parent: QWidget, dock: Presenter, title: str, pattern: str) -> Path | None:
    """An existing file, or None if the user declines."""
    chosen, _ = QFileDialog.getOpenFileName(parent, title, str(_start_folder(dock)), pattern)
    return Path(chosen) if chosen else None


def ask_folder(parent: QWidget, dock: Presenter, title: str, start: Path | None) -> Path | None:
    """An existing folder, or None if the user declines."""
    chosen = QFileDialog.getExistingDirectory(parent, title, str(start or _start_folder(dock)))
    return Path(chosen) if chosen else None


def _start_folder(dock: Presenter) -> Path:
    """Where the dock last saved, or else beside the result's image or the topmost with a file."""
    if dock in _last_folders:
        return _last_folders[dock]
    images = [layer for layer in reversed(dock.viewer.layers) if isinstance(layer, Image)]
    own = dock.shown.placed.input.ids if dock.shown else ()
    files = map(file_of, sorted(images, key=lambda layer: layer.unique_id not in own))
    return next((file.absolute().parent for file in files if file), Path(get_save_history()[0]))
