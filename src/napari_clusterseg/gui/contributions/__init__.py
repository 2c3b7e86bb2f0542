"""What `napari.yaml` points at: the docks, the reader, the writer and the samples."""
