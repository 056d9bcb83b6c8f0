"""Compiled inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL, which lets the local engine's threads use every core.

    numba notices edits to a kernel's own file only, so kernels that call each other share a file.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy", **options)
