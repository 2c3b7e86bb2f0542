"""From napari layers to an `Image`, and from a result back to layers. No Qt here."""
