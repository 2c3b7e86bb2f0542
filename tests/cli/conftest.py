import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from napari_clusterseg.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, check its exit code, and return its result."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code in np.ravel(code), result.output
        return result

    return run


@pytest.fixture
def scans(tmp_path):
    """`scans/a.tif` to `d.tif`: noisy stripes of three levels, of which d lacks the darkest."""
    rng = np.random.default_rng(0)
    (tmp_path / "scans").mkdir()
    for name in "abcd":
        levels = np.repeat([200, 500, 800] if name != "d" else [500, 500, 800], 16)
        image = (levels + rng.normal(0, 20, (40, 48))).astype(np.uint16)
        tifffile.imwrite(tmp_path / "scans" / f"{name}.tif", image)
    return tmp_path / "scans"
