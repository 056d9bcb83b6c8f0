"""The product of small float32 matrices, for use inside kernels.

A network's matrices are so small that BLAS spends as long repacking them as multiplying. Here a tile of the result
stays in vector registers while its sums run. Each sum runs in index order, so threads cannot change a result.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from headframe.infra.kernel import kernel
from headframe.mr_tasks.network.vectors import broadcast, call_llvm

LANES = 16 if "+avx512f" in codegen.get_host_cpu_features() else 8
_INDEX = ir.IntType(32)
_VECTOR, _INDICES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INDEX, LANES)


def _tile(rows: int, vectors: int, ragged: bool) -> Any:
    """`tile(a, b, out, top, left)`, which fills that many rows and vectors of `out`; if ragged, up to its right edge.

    Written in LLVM's terms, since numba has no vector type.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        a, b, out = zip(signature.args[:3], arguments[:3], strict=True)
        top, left = arguments[3:]

        def address(matrix: Any, i: ir.Value, j: ir.Value) -> ir.Value:
            array = context.make_array(matrix[0])(context, builder, matrix[1])
            return cgutils.get_item_pointer(context, builder, matrix[0], array, [i, j])

        def shape(matrix: Any) -> list[ir.Value]:
            return cgutils.unpack_tuple(builder, context.make_array(matrix[0])(context, builder, matrix[1]).shape)

        (height, depth), (_, width) = shape(a), shape(b)
        # Past the bottom edge, the last row is computed again.
        last = builder.sub(height, top.type(1))
        wanted = [builder.add(top, top.type(row)) for row in range(rows)]
        lines = [builder.select(builder.icmp_signed("<", line, last), line, last) for line in wanted]
        columns = [builder.add(left, left.type(vector * LANES)) for vector in range(vectors)]
        room = builder.trunc(builder.sub(width, left), _INDEX) if ragged else _INDEX(LANES)
        mask = builder.icmp_signed("<", _INDICES(list(range(LANES))), broadcast(builder, room, LANES))

        def vector_at(matrix: Any, i: ir.Value, j: ir.Value) -> ir.Value:
            return builder.bitcast(address(matrix, i, j), _VECTOR.as_pointer())

        def call(name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
            return call_llvm(builder, name, LANES, result, *operands)

        sums = [[cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in columns] for _ in lines]
        with cgutils.for_range(builder, depth) as loop:
            factors = [
                call("masked.load", _VECTOR, vector_at(b, loop.index, j), _INDEX(4), mask, _VECTOR(None))
                for j in columns
            ]
            for i, totals in zip(lines, sums, strict=True):
                scale = broadcast(builder, builder.load(address(a, i, loop.index)), LANES)
                for factor, total in zip(factors, totals, strict=True):
                    builder.store(call("fmuladd", _VECTOR, scale, factor, builder.load(total)), total)
        for i, totals in zip(lines, sums, strict=True):
            for j, total in zip(columns, totals, strict=True):
                call("masked.store", ir.VoidType(), builder.load(total), vector_at(out, i, j), _INDEX(4), mask)

    @intrinsic
    def tile(_: Any, a: Any, b: Any, out: Any, top: Any, left: Any) -> Any:
        if b.layout == out.layout == "C" and a.dtype == b.dtype == out.dtype == types.float32:
            return types.void(a, b, out, types.intp, types.intp), generate
        return None

    return tile


_wide_tile, _edge_tile = _tile(6, 2, ragged=False), _tile(8, 1, ragged=True)


@kernel()
def matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b. Only `a` may be a transposed view."""
    rows, columns = out.shape
    edge = columns - columns % (2 * LANES)
    for left in range(0, edge, 2 * LANES):
        for top in range(0, rows, 6):
            _wide_tile(a, b, out, top, left)
    for left in range(edge, columns, LANES):
        for top in range(0, rows, 8):
            _edge_tile(a, b, out, top, left)
