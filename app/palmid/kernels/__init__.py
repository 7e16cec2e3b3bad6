"""Compiling hot loops, and the processor's instructions that they use."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from palmid.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, so that request threads run side by side."""
    compiled = numba.njit(nogil=True, fastmath={"contract", "reassoc", "nsz", "arcp"}, error_model="numpy")(
        function
    )
    with suppress(RuntimeError):  # Nowhere to write the cache: compile at each start.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)
