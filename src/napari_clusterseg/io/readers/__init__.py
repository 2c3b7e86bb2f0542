"""One module per family of formats. Each has `levels(path)`, which describes a file."""
