import numpy as np
import pytest


@pytest.fixture
def noise():
    """Make an array that uses the whole range of its type."""
    rng = np.random.default_rng(0)

    def make(*shape, dtype="uint8"):
        if np.dtype(dtype).kind == "f":
            return rng.random(shape).astype(dtype)
        return rng.integers(1, np.iinfo(dtype).max, shape, dtype)

    return make
