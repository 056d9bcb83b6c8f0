"""A run of float32s that stays in the processor's registers, for use inside kernels. numba has no such type."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 32
"""LLVM spreads them over as many registers as this processor needs."""
_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_vector = _Vector("headframe.vector")


def broadcast(builder: ir.IRBuilder, value: ir.Value, width: int) -> ir.Value:
    """A vector of `width` copies of the value."""
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def call_llvm(builder: ir.IRBuilder, name: str, width: int, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's built-in functions on vectors of `width` float32s."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{width}f32"), arguments)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, signature.args[0], array, arguments[1:3])
    return builder.bitcast(first, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, left: Any) -> Any:
    """matrix[row, left : left + WIDTH], which must lie within it."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    is_fit = matrix.layout == "C" and matrix.dtype == types.float32
    return (_vector(matrix, types.intp, types.intp), generate) if is_fit else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, left: Any, values: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    is_fit = matrix.layout == "C" and matrix.dtype == types.float32
    return (types.void(matrix, types.intp, types.intp, _vector), generate) if is_fit else None


@intrinsic
def multiply_add(_: Any, factor: Any, values: Any, total: Any) -> Any:
    """factor * values + total, for a single factor."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return call_llvm(builder, "fmuladd", WIDTH, _FLOATS, broadcast(builder, arguments[0], WIDTH), *arguments[1:])

    return _vector(types.float32, _vector, _vector), generate
