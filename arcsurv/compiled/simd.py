"""Arithmetic for use inside compiled loops, written so that it runs in vector instructions.

The C library's `exp` and `log` take one number at a time and are five times slower. These are good
to 1e-15.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from arcsurv.compiled.jit import inlined

_LN2_HIGH = 0.6931471803691238  # log(2) to 32 bits, so that its multiples are exact
_LN2_LOW = 1.9082149292705877e-10
_TWO_52 = 2.0**52  # an integer added to this stands in the sum's lowest bits
_TWO_52_BITS = 0x4330000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))


def _bit_cast(typing_context: Any, value: Any) -> Any:
    """The bits of a float as an integer, or the reverse.

    Positive floats keep their order, and only the maximum of integers is vectorised.
    """
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


reinterpret: Any = intrinsic(_bit_cast)


@inlined
def _series(coefficients: Any, x: float) -> float:
    """Horner's rule on the odd and the even powers side by side, which halves the wait."""
    odd, even = coefficients[0], coefficients[1]
    for at in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[at], even * (x * x) + coefficients[at + 1]
    return odd * x + even


@inlined
def exp(x: float) -> float:
    """exp(x), with x clipped to -700..700."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    halvings = np.floor(x * 1.4426950408889634 + 0.5)
    rest = x - halvings * _LN2_HIGH - halvings * _LN2_LOW
    return _series(_EXP_SERIES, rest) * reinterpret(reinterpret(halvings + (_TWO_52 + 1023)) << 52)


@inlined
def log(x: float) -> float:
    """log(x), for a finite x of at least 1e-307."""
    bits = reinterpret(x)
    biased = ((bits - _ROOT_HALF_BITS + (1023 << 52)) >> 52) & 0x7FF
    mantissa = reinterpret(bits - ((biased - 1023) << 52))
    halvings = reinterpret(biased | _TWO_52_BITS) - (_TWO_52 + 1023)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = _series(_ATANH_SERIES, ratio * ratio)
    return halvings * _LN2_HIGH + (total * ratio + halvings * _LN2_LOW)
