"""The parts of the dock, one for each of its sections."""
