"""Vector registers, for compiled loops that LLVM would not vectorise well by itself.

A run is as many neighbouring entries of a matrix's row as fill one of this processor's registers,
one in each lane. Runs take +, - and *, with each other or with a number. A table is a matrix whose
rows are one run each. No index is checked, or counted from the end.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from arcsurv.compiled.jit import inlined

_FEATURES = codegen.get_host_cpu_features().split(",")
RUN_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
LANES = RUN_BYTES // 4  # in single precision

_INDEX = ir.IntType(32)


class _Run(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Run({dtype}, {count})")


@register_model(_Run)
class _InRegister(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Run) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, kind.count))


def _run_of(matrix: Any) -> _Run:
    return _Run(matrix.dtype, 8 * RUN_BYTES // matrix.dtype.bitwidth)


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(first, context.get_value_type(_run_of(kind)).as_pointer())


def _pick(builder: Any, left: Any, right: Any, places: Any) -> Any:
    """Some lanes of two runs, which are numbered on from one to the other."""
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(places))(list(places)))


def _spread(builder: Any, number: Any, count: int) -> Any:
    run = builder.insert_element(ir.VectorType(number.type, count)(ir.Undefined), number, _INDEX(0))
    return _pick(builder, run, run, [0] * count)


def _load(typing_context: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The run that starts at ``matrix[row, column]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *arguments), align=4)

    return _run_of(matrix)(matrix, types.intp, types.intp), generate


def _store(typing_context: Any, matrix: Any, row: Any, column: Any, run: Any) -> Any:
    """Overwrite the run that starts at ``matrix[row, column]``, in the matrix's precision."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rounded = builder.fptrunc(arguments[3], context.get_value_type(_run_of(matrix)))
        builder.store(rounded, _address(context, builder, matrix, *arguments[:3]), align=4)

    return types.void(matrix, types.intp, types.intp, run), generate


def _transpose_square(typing_context: Any, source: Any, row: Any, column: Any, into: Any) -> Any:
    """Copy the square of runs at ``source[row, column]`` to ``into[column, row]``, transposed.

    Past the source's last row that row is repeated, and past the last of `into` none is written.
    """
    count = _run_of(source).count
    halves = [[at // 2 + at % 2 * count + half for at in range(count)] for half in (0, count // 2)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(matrix: int, row: Any, down: int, column: Any) -> Any:
            kind, array = signature.args[matrix], arguments[matrix]
            rows = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 0)
            row, last = builder.add(row, row.type(down)), builder.sub(rows, row.type(1))
            row = builder.select(builder.icmp_signed("<", row, last), row, last)
            return _address(context, builder, kind, array, row, column)

        _, i, j, _ = arguments
        runs = [builder.load(address(0, i, at, j), align=4) for at in range(count)]
        for _ in range(count.bit_length() - 1):
            pairs = zip(runs, runs[count // 2 :])
            runs = [_pick(builder, *pair, places) for pair in pairs for places in halves]
        for at in reversed(range(count)):
            builder.store(runs[at], address(3, j, at, i), align=4)

    return types.void(source, types.intp, types.intp, into), generate


def _zeros(typing_context: Any, matrix: Any) -> Any:
    """A run of zeros, in the matrix's precision."""
    return _run_of(matrix)(matrix), lambda context, *_: context.get_constant_null(_run_of(matrix))


def _widened(typing_context: Any, run: Any) -> Any:
    """The same lanes in double precision."""
    wide = _Run(types.float64, run.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(wide))

    return wide(run), generate


def _any_above(typing_context: Any, left: Any, right: Any) -> Any:
    """Whether ``left > right`` in any lane. A NaN counts."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered(">", *arguments), ir.IntType(left.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, left), generate


def _sum_of(typing_context: Any, run: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while half := sums.type.count // 2:
            parts = (_pick(builder, sums, sums, range(at, at + half)) for at in (0, half))
            sums = builder.fadd(*parts)
        return builder.extract_element(sums, _INDEX(0))

    return run.dtype(run), generate


def _without_first(typing_context: Any, run: Any, count: Any) -> Any:
    """The run, with zeros in the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = ir.VectorType(_INDEX, run.count)(list(range(run.count)))
        kept = builder.icmp_signed(">=", places, _spread(builder, arguments[1], run.count))
        return builder.select(kept, arguments[0], context.get_constant_null(run))

    return run(run, types.int32), generate


def _aligned_rows(typing_context: Any, table: Any) -> Any:
    """A view that is one row shorter, and starts at a multiple of `RUN_BYTES`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(table)(context, builder, arguments[0])
        rows, lanes = cgutils.unpack_tuple(builder, view.shape)
        address, number = builder.ptrtoint(view.data, rows.type), rows.type
        address = builder.and_(builder.add(address, number(RUN_BYTES - 1)), number(-RUN_BYTES))
        view.data = builder.inttoptr(address, view.data.type)
        view.shape = cgutils.pack_array(builder, [builder.sub(rows, number(1)), lanes])
        view.nitems = builder.sub(view.nitems, lanes)
        context.nrt.incref(builder, table, arguments[0])
        return view._getvalue()

    return table(table), generate


def _choice(order: str) -> Any:
    """Lane by lane, the left operand if it stands in this `order` to the right; else the right."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(order, *arguments), *arguments)

    return intrinsic(lambda typing_context, left, right: (left(left, left), generate))


def _define(function: Callable[..., Any], instruction: str) -> None:
    """Let an operator work lane by lane. A number is first rounded to the run's precision."""

    def result(left: Any, right: Any) -> _Run | None:
        return next((kind for kind in (left, right) if isinstance(kind, _Run)), None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run, operands = signature.return_type, []
        for value, kind in zip(arguments, signature.args):
            if kind != run:
                value = _spread(builder, context.cast(builder, value, kind, run.dtype), run.count)
            operands.append(value)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(function)(lambda typing_context: result)
    for kinds in (_Run, _Run), (_Run, types.Number), (types.Number, _Run):
        lower_builtin(function, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
smaller, larger = _choice("<"), _choice(">")
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
transpose_square: Any = intrinsic(_transpose_square)
zeros: Any = intrinsic(_zeros)
widened: Any = intrinsic(_widened)
any_above: Any = intrinsic(_any_above)
sum_of: Any = intrinsic(_sum_of)
without_first: Any = intrinsic(_without_first)
_aligned: Any = intrinsic(_aligned_rows)


@inlined
def empty_table(rows: int, like: Any) -> Any:
    """A table in the precision of `like`. No row straddles two lines of the cache."""
    return _aligned(np.empty((rows + 1, RUN_BYTES // like.itemsize), like.dtype))


@inlined
def zero_table(rows: int, like: Any) -> Any:
    """The same, filled with zeros."""
    table = empty_table(rows, like)
    for row in range(rows):
        store(table, row, 0, zeros(table))
    return table
