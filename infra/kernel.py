"""Compiled inner loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

from headframe.infra.imports import lean_imports, own_process

if own_process.is_set():
    # No kernel calls BLAS, and numba's look for SciPy's is a third of the time that the first kernel takes to load.
    with lean_imports(["scipy.linalg.cython_blas"]):
        import numba.np.arraymath

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL, which lets the local engine's threads use every core.

    numba notices edits to a kernel's own file only, so after editing one that others call, delete their caches.
    """

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # With a read-only install and no home, there is nowhere for a cache, and each process compiles anew.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compiled
