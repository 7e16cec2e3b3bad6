"""The processor's population count, for use inside kernels."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic


def _popcount(_context: Any, _word: Any) -> tuple[Any, Callable[..., Any]]:
    return numba.int64(numba.uint64), lambda _target, builder, _signature, words: builder.ctpop(words[0])


popcount: Callable[[Any], int] = intrinsic(_popcount)
