"""The story of one image: fit a model, apply it, and measure the result."""
