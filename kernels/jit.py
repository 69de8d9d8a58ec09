"""Compilation options for all numba kernels, and the types in their signatures."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types

from .cache import KernelCache

type Kernel = Callable[..., Any]

INT, FLOAT = types.int64, types.float32
VECTOR, MATRIX, INDICES = types.float32[::1], types.float32[:, ::1], types.int64[::1]
SAMPLES = types.Array(types.float32, 1, "C", readonly=True)  # read-only, because the caller may own the array
ARRAY_3D = types.float32[:, :, ::1]  # a matrix for each segment

# Kernel inputs are sanitized by `pcm.mix_channels`, so they are finite. `mix_channels` itself uses these flags.
NAN_SAFE_FASTMATH = {"reassoc", "contract", "arcp", "nsz"}

inline = numba.njit(forceinline=True, fastmath=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False)


def kernel(*signatures: tuple[Any, ...], fastmath: bool | set[str] = True) -> Callable[[Kernel], Kernel]:
    """Load or compile at import, for exactly these argument types, so that no call ever compiles."""

    def compile_kernel(function: Kernel) -> Kernel:
        # Without numba's runtime a kernel cannot allocate, and slicing costs no reference counting.
        dispatcher = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy", _nrt=False)(function)
        if dispatcher is not function:  # with NUMBA_DISABLE_JIT, `njit` returns `function` itself
            dispatcher._cache = KernelCache(function)
            for signature in signatures:
                dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    return compile_kernel
