"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `pool` runs them side by side. They never use
`parallel=True`, because two threads inside such kernels abort the process under numba's
workqueue layer. They allocate nothing, which keeps compiling quick and slicing free.
"""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Only contraction to fused multiply-add is allowed: NaN tests and the order of sums must hold.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_SHARED_CODE = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


class _Cache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # numba watches a kernel's own file only, and would keep helpers inlined before an upgrade.
        return (*super()._index_key(signature, codegen), _SHARED_CODE)

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the cache, not the run.
            super().save_overload(signature, data)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk if a folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    return cast(
        Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )
