"""Keeps the removal of a layer from crashing the window."""

from napari.components import ViewerModel
from qtpy.QtCore import QObject
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QWidget


class CanvasGuard(QObject):
    """Makes the canvas's OpenGL context current before a layer is removed.

    napari 0.10 frees the layer's buffers in whichever context is current. After a repaint that is
    the window's, and Mesa can then crash at the next frame. The dock removes layers of its own,
    and must not take the user's session with them.
    """

    def __init__(self, viewer: ViewerModel, dock: QWidget) -> None:
        super().__init__(dock)
        viewer.layers.events.removing.connect(self._make_current)

    def _make_current(self) -> None:
        window = self.parent()
        while window is not None and (parent := window.parent()) is not None:
            window = parent
        if window is not None and (canvas := window.findChild(QOpenGLWidget)) is not None:
            canvas.makeCurrent()
