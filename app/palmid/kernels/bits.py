"""Counting bits inside kernels, many words at a time.

LLVM lowers these vectors to whatever the processor has. The functions check no bounds, and take contiguous
arrays of 64-bit words with an index into them as if they were flat.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 8  # The words in a cache line.
KEY_WORDS = 16
VOTERS = 64
DIGITS = VOTERS.bit_length()

_WORD = ir.IntType(64)
_Emit = Callable[..., Any]


def _words(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """Point to `count` words of an array, from word `at`."""
    if kind.layout != "C":
        raise TypeError("the array must be contiguous")
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(_WORD, count).as_pointer())


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _popcount(_: Any, _word: Any) -> tuple[Any, _Emit]:
    return types.int64(types.uint64), lambda _context, builder, _signature, words: builder.ctpop(words[0])


def _unequal_bits(_: Any, keys: Any, _at: Any, others: Any, masks: Any, _other_at: Any) -> tuple[Any, _Emit]:
    """Count the bits of a mask in which two keys differ. The mask has the other key's index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        key, other, mask = (
            builder.load(_words(context, builder, signature.args[n], arguments[n], at, KEY_WORDS), align=8)
            for n, at in ((0, arguments[1]), (2, arguments[4]), (3, arguments[4]))
        )
        counts = _call(
            builder, f"ctpop.v{KEY_WORDS}i64", key.type, builder.and_(builder.xor(key, other), mask)
        )
        return _call(builder, f"vector.reduce.add.v{KEY_WORDS}i64", _WORD, counts)

    return types.int64(keys, types.intp, others, masks, types.intp), emit


def _prefetch(_: Any, array: Any, _at: Any) -> tuple[Any, _Emit]:
    """Start to bring a cache line from memory."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        line = builder.bitcast(
            _words(context, builder, array, arguments[0], arguments[1], LINE), cgutils.voidptr_t
        )
        read, second_level, data = map(cgutils.int32_t, (0, 2, 1))
        _call(builder, "prefetch.p0", ir.VoidType(), line, read, second_level, data)

    return types.void(array, types.intp), emit


def _has_avx512(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2].split(",")


def _tally(_: Any, planes: Any, voters: Any, _first: Any, _limit: Any, out: Any) -> tuple[Any, _Emit]:
    """Count, for each of a line's 512 bits at once, the votes against it.

    From `first`, `voters` has the indices in `planes` of VOTERS lines. The first half vote against the bits
    that they have set, the second half against those that they have clear. Line `n` of `out` gets digit `n`
    of the counts. The line after those marks the counts under `limit`; the result says if there is one.
    """

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        line, limit = ir.VectorType(_WORD, LINE), arguments[3]
        entries = builder.gep(context.make_array(voters)(context, builder, arguments[1]).data, [arguments[2]])

        def majority(a: Any, b: Any, c: Any) -> Any:
            if _has_avx512(context):  # One instruction, by its truth table. LLVM would make it two.
                return _call(builder, "x86.avx512.pternlog.q.512", line, a, b, c, cgutils.int32_t(0b11101000))
            return builder.or_(builder.and_(a, b), builder.and_(c, builder.or_(a, b)))

        def add(digits: list[list[Any]], bit: Any, digit: int) -> None:
            """Three bits of a digit become one, and a carry into the next."""
            digits[digit].append(bit)
            if len(digits[digit]) == 3:
                a, b, c = digits[digit]
                digits[digit] = [builder.xor(builder.xor(a, b), c)]
                add(digits, majority(a, b, c), digit + 1)

        halves: list[list[list[Any]]] = [[[] for _ in range(DIGITS + 1)] for _ in range(2)]
        for seat, half in product(range(VOTERS // 2), range(2)):  # In turns, so that neither sum waits.
            at = builder.zext(builder.load(builder.gep(entries, [_WORD(half * VOTERS // 2 + seat)])), _WORD)
            add(
                halves[half],
                builder.load(_words(context, builder, planes, arguments[0], at, LINE), align=8),
                0,
            )
        digits, under = halves[0], line(None)
        for digit in range(DIGITS):
            for bit in halves[1][digit]:  # Inverting a sum's bits gives the sum of the inverted bits.
                add(digits, builder.xor(bit, line([-1] * LINE)), digit)
            if len(digits[digit]) == 2:
                add(digits, line(None), digit)
            wanted = builder.ashr(builder.shl(limit, _WORD(63 - digit)), _WORD(63))
            wanted = builder.insert_element(line(ir.Undefined), wanted, cgutils.int32_t(0))
            wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(cgutils.int32_t, LINE)(None))
            under = majority(under, builder.xor(digits[digit][0], line([-1] * LINE)), wanted)
        for n, value in enumerate([*(each[0] for each in digits[:DIGITS]), under]):
            builder.store(value, _words(context, builder, out, arguments[4], _WORD(n * LINE), LINE), align=8)
        passed = _call(builder, f"vector.reduce.or.v{LINE}i64", _WORD, under)
        return builder.icmp_unsigned("!=", passed, _WORD(0))

    return types.boolean(planes, voters, types.intp, types.int64, out), emit


popcount: Callable[[Any], int] = intrinsic(_popcount)
unequal_bits: Callable[[Any, int, Any, Any, int], int] = intrinsic(_unequal_bits)
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
tally: Callable[[Any, Any, int, int, Any], bool] = intrinsic(_tally)
