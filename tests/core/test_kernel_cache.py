"""The kernels' cache, tried on a small package of its own around a copy of `jit.py`."""

import os
import shutil
import subprocess
import sys

import pytest

from napari_clusterseg.kernels import jit

FILES = {
    "kernels/__init__.py": "",
    "first/__init__.py": "",
    "first/steps.py": """
from toy.kernels.jit import helper
from toy.second import (
    constants,
)
FACTOR = constants.FACTOR
@helper
def scaled(x):
    return x * FACTOR + 1
""",
    "second/__init__.py": "",
    "second/constants.py": "FACTOR = 2\n",
    "third/__init__.py": "",
    "third/engine.py": """
from toy.first.steps import scaled
from toy.kernels.jit import kernel
@kernel
def run(x):
    return scaled(x)
""",
}
REPORT = "from toy.third.engine import run; print(run(10), sum(run.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    for name, text in {"__init__.py": "", **FILES}.items():
        (tmp_path / "toy" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "toy" / name).write_text(text)
    shutil.copy(jit.__file__, tmp_path / "toy" / "kernels")
    return tmp_path / "toy"


def run(package, before=""):
    """The kernel's answer in a new process, and whether it came from the cache."""
    command = [sys.executable, "-B", "-c", f"{before}\n{REPORT}"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return tuple(map(int, done.stdout.split()))


def test_a_change_in_any_folder_that_a_kernel_inlines_from_recompiles_it(package):
    assert [run(package), run(package)] == [(21, 0), (21, 1)]
    steps = package / "first" / "steps.py"
    steps.write_text(steps.read_text().replace("+ 1", "+ 2"))
    assert run(package) == (22, 0)
    (package / "second" / "constants.py").write_text("FACTOR = 3\n")
    assert run(package) == (32, 0)


def test_an_entry_that_a_race_filled_with_another_types_code_is_compiled_anew(package):
    first = "from toy.third.engine import run; assert run(0.25) == 1.5"
    assert run(package, first) == (21, 0)
    for_floats, for_integers = sorted(package.parent.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert [run(package, first), run(package, first)] == [(21, 1), (21, 2)]


@pytest.mark.parametrize(
    "change",
    [
        "del caching.Cache._index_key",
        "caching.FunctionCache.__init__ = lambda self, function, more: None",
        "import numba.core.ccallback, numba.np.ufunc; del caching.FunctionCache",
    ],
)
def test_a_numba_whose_private_parts_have_changed_runs_uncached(package, change):
    before = (
        f"import sys\nfrom numba.core import caching, cpu\ndel cpu._options_mixin._nrt\n{change}"
    )
    assert run(package, before) == (21, 0)
    assert not list(package.parent.rglob("*.nbi"))
