"""One module per format that results are saved in."""
