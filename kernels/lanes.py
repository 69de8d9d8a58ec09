"""Vectors that fill one AVX2 register: eight float32 values, with +, - and *.

numba vectorises only simple loops, so recursive filters and FFT butterflies need explicit vectors. On a processor with
narrower registers, LLVM splits each operation.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANE_COUNT = 8  # float32 lanes per vector
_INDEX_TYPE, _VECTOR_TYPE = ir.IntType(32), ir.VectorType(ir.FloatType(), LANE_COUNT)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, _VECTOR_TYPE)


_LANES = _LanesType("Lanes")


def _shuffle(builder: Any, a: Any, b: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX_TYPE, len(indices))(indices))


def _get_pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, vector_type: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())


def _create_elementwise_intrinsic(codegen: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(context: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, arguments: codegen(builder, *arguments)

    return operation


def _overload_operator(python_operator: Any, instruction: str) -> None:
    # "contract" lets a product and a sum become one instruction.
    operation = _create_elementwise_intrinsic(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))
    )

    @overload(python_operator, jit_options={"forceinline": True})
    def select_implementation(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (numba compares the two signatures)
        return (lambda a, b: operation(a, b)) if a == b == _LANES else None


for _operator, _instruction in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    _overload_operator(_operator, _instruction)
maximum = _create_elementwise_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _create_elementwise_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def load(context: Any, array: Any, offset: Any) -> Any:
    """Load a vector from a flat `offset` into a contiguous float32 `array`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, *arguments, _VECTOR_TYPE), align=4)  # type: ignore[call-arg]

    return _LANES(array, types.int64), codegen


@intrinsic
def store(context: Any, array: Any, offset: Any, values: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _get_pointer(context, builder, array, arguments[0], arguments[1], _VECTOR_TYPE), align=4
        )

    return types.void(array, types.int64, _LANES), codegen


@intrinsic
def broadcast(context: Any, value: Any) -> Any:
    """Copy `value` to every lane."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.insert_element(_VECTOR_TYPE(ir.Undefined), arguments[0], _INDEX_TYPE(0))
        return _shuffle(builder, vector, vector, [0] * LANE_COUNT)

    return _LANES(types.float32), codegen


@intrinsic
def reduce_sum(context: Any, values: Any) -> Any:
    """Sum the lanes."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        partial_sums = arguments[0]
        for half_size in 4, 2, 1:
            partial_sums = builder.fadd(
                *(
                    _shuffle(builder, partial_sums, partial_sums, [*range(start, start + half_size)])
                    for start in (0, half_size)
                )
            )
        return builder.extract_element(partial_sums, _INDEX_TYPE(0))

    return types.float32(_LANES), codegen


@intrinsic
def load_columns(context: Any, array: Any, starts: Any, offset: Any) -> Any:
    """Load four vectors: the values at `offset` to `offset + 3` in each of the eight rows that begin at `starts`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load_row(row: int) -> Any:
            row_offset = builder.add(builder.extract_value(arguments[1], row), arguments[2])
            return builder.load(
                _get_pointer(context, builder, array, arguments[0], row_offset, ir.VectorType(ir.FloatType(), 4)),
                align=4,
            )

        a, b, c, d = (_shuffle(builder, load_row(row), load_row(row + 4), list(range(8))) for row in range(4))
        columns = []
        for shuffle_indices in [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]:
            low, high = _shuffle(builder, a, b, shuffle_indices), _shuffle(builder, c, d, shuffle_indices)
            columns += [
                _shuffle(builder, low, high, [index + shift for index in (0, 1, 8, 9, 4, 5, 12, 13)])
                for shift in (0, 2)
            ]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(_LANES, 4)(array, types.UniTuple(types.int64, LANE_COUNT), types.int64), codegen
