"""Compiles hot loops with numba on first use, so that other work never imports it.

Kernels and their helpers are plain functions of arrays and scalars that allocate nothing.
"""

import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Without reference counting, threads that share an array do not fight over its counter.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Whether each is inlined.
_helpers: dict[Callable[..., Any], bool] = {}
_registered: set[Callable[..., Any]] = set()
_lock = threading.Lock()


def helper(function: F) -> F:
    """Marks a function that kernels call."""
    _helpers[function] = False
    return function


def inlined(function: F) -> F:
    """Marks a helper that is called for every row."""
    _helpers[function] = True
    return function


class Kernel(Generic[P, R]):
    """Calling it runs machine code without the GIL; `interpreted` runs the same source as it is."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.interpreted = function
        self._compiled: Callable[P, R] | None = None

    @property
    def is_loaded(self) -> bool:
        return self._compiled is not None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _compile(self.interpreted)
        return self._compiled(*args, **kwargs)


def _compile(function: Any) -> Any:
    import numba

    from treerules.common.jit_cache import ForgivingCache, announce_compiling
    from treerules.common.jit_linking import register_helper

    reached = _reachable(function)
    for called in set(reached[1:]) - _registered:
        register_helper(called, _helpers[called])
        _registered.add(called)
    # numba's cache notices changes to a kernel's own file only. Its entries go by name.
    files = sorted({called.__code__.co_filename for called in reached})
    digest = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
    function.__qualname__ += f"_{digest:08x}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = ForgivingCache(function)
    except (RuntimeError, OSError):
        # With no folder to write to, each process compiles for itself.
        announce_compiling()
    return dispatcher


def _reachable(function: Any) -> list[Any]:
    reached = [function]
    for caller in reached:
        for name in caller.__code__.co_names:
            called = caller.__globals__.get(name)
            if callable(called) and called in _helpers and called not in reached:
                reached.append(called)
    return reached
