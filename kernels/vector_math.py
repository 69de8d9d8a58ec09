"""Polynomial log2 and exp2, accurate to 2e-7. Calls to libm would prevent loops from vectorising."""

import numpy as np
from numpy import float32 as f32

from .jit import inline

_SQRT_HALF_BITS = 0x3F3504F3
_LN2 = float(np.log(2))
_ATANH_COEFFICIENTS = tuple(f32(2 / _LN2 / power) for power in (7, 5, 3, 1))
_EXP_COEFFICIENTS = tuple(
    f32(_LN2**power / factorial) for power, factorial in zip(range(6, 0, -1), (720, 120, 24, 6, 2, 1), strict=True)
)


@inline
def log2(x: f32) -> f32:
    """`x` must be a positive, normal float."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(bits - _SQRT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(f32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    z = s * s
    return f32(np.int32(exponent)) + s * (
        ((_ATANH_COEFFICIENTS[0] * z + _ATANH_COEFFICIENTS[1]) * z + _ATANH_COEFFICIENTS[2]) * z
        + _ATANH_COEFFICIENTS[3]
    )


@inline
def exp2(x: f32) -> f32:
    """`x` must be between -126 and 127."""
    exponent = np.floor(x + f32(0.5))
    f = x - exponent
    series = (
        (
            (((_EXP_COEFFICIENTS[0] * f + _EXP_COEFFICIENTS[1]) * f + _EXP_COEFFICIENTS[2]) * f + _EXP_COEFFICIENTS[3])
            * f
            + _EXP_COEFFICIENTS[4]
        )
        * f
        + _EXP_COEFFICIENTS[5]
    ) * f + f32(1)
    return series * np.int32((np.int32(exponent) + 127) << 23).view(f32)
