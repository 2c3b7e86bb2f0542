"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `pool` runs them side by side. They never use
`parallel=True`, because two threads inside such kernels abort the process under numba's
workqueue layer. They allocate nothing, which keeps compiling quick and slicing free.
"""

import contextlib
import os
import re
import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Only contraction to fused multiply-add is allowed: NaN tests and the order of sums must hold.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# This option spares counting references. It is private to numba, which may drop or move it.
with contextlib.suppress(ImportError, AttributeError):
    if hasattr(import_module("numba.core.registry").cpu_target.options, "_nrt"):
        _OPTIONS["_nrt"] = False
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rf"\nfrom {_PACKAGE.name}([\w.]*) import (\([^)]*|.*)")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk if a folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    # Before a first call, numba would search every installed package for types that it adds.
    compiled._compilation_chain_init_hook = lambda: None
    # With no writable folder, or a numba whose private cache has changed, it runs uncached.
    with contextlib.suppress(RuntimeError, ImportError, AttributeError, TypeError):
        compiled._cache = _cache_class()(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, inlined(function))


@cache
def source_checksum(path: str) -> int:
    """A checksum of a module and of every module of this package that it imports, however
    indirectly. A kernel can inline helpers and constants from any of them."""
    seen, waiting = set(), [path]
    while waiting:
        if (module := waiting.pop()) not in seen:
            seen.add(module)
            waiting += _read_module(module)[1]
    return zlib.crc32(repr(sorted(_read_module(module)[0] for module in seen)).encode())


@cache
def _read_module(path: str) -> tuple[int, list[str]]:
    """A module's checksum, and the files of the modules that it imports from this package."""
    text, imported = Path(path).read_text("utf-8"), list[str]()
    for module, names in _IMPORT.findall("\n" + text):
        if (file := _file_of(module)) is not None:
            imported.append(file)
            if file.endswith("__init__.py"):  # `from package import module` names files too.
                inner = (_file_of(f"{module}.{name}") for name in re.findall(r"\w+", names))
                imported += filter(None, inner)
    return zlib.crc32(text.encode()), imported


@cache
def _file_of(module: str) -> str | None:
    """The file of a module such as ".kernels.jit", if there is one."""
    stem = str(_PACKAGE) + module.replace(".", os.sep)
    return next(filter(os.path.isfile, (f"{stem}.py", f"{stem}{os.sep}__init__.py")), None)


class _KeyedEntries:
    """numba's files of one kernel, with each entry's key stored beside its code.

    Two processes that compile a kernel for different types at once may take the same file name.
    The index then points at the wrong code for good, unless that is noticed and compiled anew.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, (key, code))

    def load(self, key: Any) -> Any:
        entry = self._files.load(key)
        return entry[1] if entry is not None and entry[0] == key else None


@cache
def _cache_class() -> Any:
    from numba.core.caching import FunctionCache

    plain_key = FunctionCache._index_key
    load_only = (
        None if _OPTIONS.get("_nrt", True) else getattr(FunctionCache, "_load_overload", None)
    )

    class Cache(FunctionCache):  # type: ignore[misc]
        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            self._checksum = source_checksum(function.__code__.co_filename)
            self._cache_file: Any = _KeyedEntries(self._cache_file)

        def _index_key(self, *arguments: Any) -> Any:
            # numba watches a kernel's own file only, and would keep helpers from before an upgrade.
            return (plain_key(self, *arguments), self._checksum)

        def load_overload(self, *arguments: Any) -> Any:
            # numba would first load all of its compiler, and SciPy with it, for a quarter of a
            # second. Compiled code that allocates nothing needs none of that.
            with contextlib.suppress(OSError):
                return (
                    load_only(self, *arguments) if load_only else super().load_overload(*arguments)
                )

        def save_overload(self, *arguments: Any) -> None:
            with contextlib.suppress(OSError):  # A full disk costs the cache, not the run.
                super().save_overload(*arguments)

    return Cache
