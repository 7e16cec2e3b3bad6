"""Sixteen floats as one value inside a kernel.

Numba does not keep the accumulators of a blocked loop in vector registers by itself. A `Lanes` value is
LLVM's `<16 x float>`, which it lowers to whatever the processor has: one AVX-512 register, two of AVX2,
four of NEON. The functions exist only inside kernels, and `load` and `store` check no bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from palmid.arrays import Floats
from palmid.kernels import kernel

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


def _is_contiguous_float32(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == types.float32)


def _load(_: Any, array: Any, row: Any) -> Any:
    """Read row `row` of a contiguous float32 array, taken as rows of `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (Lanes()(array, row), generate) if _is_contiguous_float32(array) else None


def _store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write the row that `load` reads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, row, Lanes()), generate) if _is_contiguous_float32(array) else None


def _repeat(_: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return Lanes()(types.float32), generate


def _lane_by_lane(instruction: str) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])

    def operation(_: Any, left: Any, right: Any) -> Any:
        return Lanes()(Lanes(), Lanes()), generate

    return intrinsic(operation)


load, store, repeat = intrinsic(_load), intrinsic(_store), intrinsic(_repeat)
add, multiply = _lane_by_lane("fadd"), _lane_by_lane("fmul")


@kernel
def aligned_zeros(rows: int) -> Floats:
    """Return zeros of shape (rows, LANES) with each row in one cache line: a split load costs two."""
    spare = np.zeros((rows + 1) * LANES, np.float32)
    start = np.int64(-np.int64(spare.ctypes.data) % (4 * LANES)) // 4
    return spare[start : start + rows * LANES].reshape(rows, LANES)
