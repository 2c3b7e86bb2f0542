"""Building blocks of the dock that know nothing of its state."""
