"""The few LLVM operations that plain numba code cannot express."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FLOAT = ir.FloatType()


def _call_intrinsic(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_FLOAT, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=("fast",))


@intrinsic
def fmax(context: Any, a: Any, b: Any) -> Any:
    """A vectorisable maximum. The built-in compiles to compare-and-select, which prevents vectorised reductions."""
    signature = types.float32(types.float32, types.float32)
    return signature, lambda context, builder, signature, arguments: _call_intrinsic(
        builder, "llvm.maxnum.f32", *arguments
    )


def create_fixed_length_dot(length: int) -> Any:
    """Create `dot(a, i, b, j)` over `length` floats from flat offsets. A loop this short would be 8 times slower."""
    vector_type = ir.VectorType(_FLOAT, length)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load_vector(argument_index: int) -> Any:
            data = context.make_array(signature.args[argument_index])(context, builder, arguments[argument_index]).data
            address = builder.gep(data, [arguments[argument_index + 1]])
            return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=4)

        products = builder.fmul(load_vector(0), load_vector(2), flags=("fast",))
        return _call_intrinsic(builder, f"llvm.vector.reduce.fadd.v{length}f32", _FLOAT(0), products)

    @intrinsic
    def dot(context: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
        return types.float32(a, types.int64, b, types.int64), codegen

    return dot


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Start loading the cache line at `address` into the L2 cache. An invalid address has no effect."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, int32_type = builder.inttoptr(arguments[0], cgutils.voidptr_t), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, int32_type, int32_type, int32_type])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32_type(0), int32_type(2), int32_type(1)])  # read, L2, data

    return types.void(types.int64), codegen
