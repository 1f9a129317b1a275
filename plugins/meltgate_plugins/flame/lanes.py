"""Four floats that numba treats as one number, so that one kernel serves one frame or four.

Elimination waits on a division at every row, and the compiler can't overlap the rows. It can work
on the same row of four frames with each instruction, once they are held in one vector register.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.extending import models, overload, register_model

WIDTH = 4
"""numba aligns its arrays to 32 bytes, which is four floats."""
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector_of(builder: Any, floats: list[Any]) -> Any:
    vector = ir.Constant(_VECTOR, None)
    for index, value in enumerate(floats):
        vector = builder.insert_element(vector, value, ir.IntType(32)(index))
    return vector


@_intrinsic
def lanes(_: Any, *floats: Any) -> Any:
    """In a kernel: `WIDTH` floats as one number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _vector_of(builder, [builder.extract_value(values[0], k) for k in range(WIDTH)])

    return _LANES(types.StarArgTuple.from_types(floats)), emit


@_intrinsic
def lane(_: Any, number: Any, index: Any) -> Any:
    """In a kernel: one of a number's floats."""
    return types.float64(number, index), lambda _, builder, __, of: builder.extract_element(*of)


def _define(operation: Callable[..., Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    """Teach numba an operation on two numbers, of which a plain one counts for every lane."""

    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vectors = [
                value
                if kind == _LANES
                else _vector_of(
                    builder, [context.cast(builder, value, kind, types.float64)] * WIDTH
                )
                for value, kind in zip(values, signature.args, strict=True)
            ]
            return instruction(builder, *vectors)

        return _LANES(left, right), emit

    @overload(operation, strict=False)
    def _(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None


_FUSED = ["contract"]
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@overload(abs, strict=False)
def _(number: Any) -> Any:
    return (lambda number: max(number, -1.0 * number)) if number == _LANES else None
