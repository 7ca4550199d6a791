"""Eight numbers in one vector register, for compiled loops that are too ragged to be vectorised.

A table is a C-ordered array of eight columns.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 8


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _InRegister(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of a table's row, these being the first two arguments."""
    table, row = signature.args[:2]
    data = context.make_array(table)(context, builder, arguments[0]).data
    if table.ndim == 2:
        data = builder.bitcast(data, context.get_value_type(_Lanes(table.dtype)).as_pointer())
    return builder.gep(data, [context.cast(builder, arguments[1], row, types.intp)])


def _spread(builder: Any, number: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(number.type, LANES), ir.Undefined)
    for lane in range(LANES):
        lanes = builder.insert_element(lanes, number, ir.IntType(32)(lane))
    return lanes


def _load(typing_context: Any, table: Any, row: Any) -> Any:
    """``table[row]``. A table of one dimension gives the same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number_or_lanes = builder.load(_address(context, builder, signature, arguments), align=4)
        return number_or_lanes if table.ndim == 2 else _spread(builder, number_or_lanes)

    return _Lanes(table.dtype)(table, row), generate


def _store(typing_context: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row] = lanes``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(table, row, _Lanes(table.dtype)), generate


def _add_scaled(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """``total + factor * lanes``, in the precision of `total`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spread = _spread(builder, arguments[1])
        terms = arguments[2] if lanes == total else builder.fpext(arguments[2], spread.type)
        return builder.fadd(arguments[0], builder.fmul(spread, terms))

    return total(total, total.dtype, lanes), generate


def _multiply(typing_context: Any, left: Any, right: Any) -> Any:
    """``left * right``, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments)

    return left(left, right), generate


multiply: Any = intrinsic(_multiply)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
add_scaled: Any = intrinsic(_add_scaled)
