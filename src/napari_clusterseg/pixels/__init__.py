"""From an image to what is clustered: axes, exclusion, blocks, features and the summary."""
