"""A numba type for `LANES` float32 values that move together.

With it a kernel reads like the formula for one pixel, and is vectorised for certain: LLVM splits
the vectors to fit the processor. Every pixel takes the same instructions wherever it falls in a
block, so chunking can't change a label. Arithmetic and comparisons work, and mix with scalars.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from napari_clusterseg.kernels.blocks import LANES

Lanes: TypeAlias = Any
"""The annotation for a vector inside a kernel."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_MANTISSA_BITS = 23


class _Vector(types.Type):  # type: ignore[misc]
    """Either numbers, or the flags that comparing them gives."""


_numbers, _flags = _Vector("lanes"), _Vector("lane flags")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _numbers else _BITS)


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    return _broadcast(builder, context.cast(builder, value, kind, types.float32))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return lower


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _operator(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    type_callable(function)(lambda context: typer)
    for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *kinds)(_lowering(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _numbers, _arithmetic(_instruction))
    _operator(getattr(operator, f"i{_name}"), _numbers, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "ne": "!="}.items():
    _operator(getattr(operator, _name), _flags, _comparison(_sign))


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a: (result(a), _lowering(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: (_numbers(a, b), _lowering(emit)))


def _elementwise(name: str) -> Any:
    return _unary(_numbers, lambda b, x: _call(b, f"llvm.{name}.v{LANES}f32", _FLOATS, x))


def _fold(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for level in range(1, LANES.bit_length()):
            partners = ir.Constant(_INTEGERS, [i ^ (LANES >> level) for i in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())

    return _unary(types.float64, emit)


def _shuffle(order: list[int]) -> Any:
    return _binary(
        lambda builder, a, b: builder.shuffle_vector(a, b, ir.Constant(_INTEGERS, order))
    )


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _INTEGERS(127)), _FLOATS)


def _scale(builder: Any, x: Any, power: Any) -> Any:
    shift = builder.shl(builder.fptosi(power, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
    return builder.bitcast(builder.add(builder.bitcast(x, _INTEGERS), shift), _FLOATS)


spread = _unary(_numbers, lambda builder, x: x)
"""A scalar in every lane."""
sqrt, absolute, nearest_whole = (_elementwise(name) for name in ("sqrt", "fabs", "rint"))
larger = _binary(_greater)
smaller = _binary(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
exponent = _unary(_numbers, _exponent)
"""The whole part of the base-2 logarithm of a positive, normal number."""
times_two_to = _binary(_scale)
"""`x * 2**power` for a whole `power`, where both `x` and the result are normal numbers."""
total = _fold(_arithmetic("fadd"))
"""The sum of the lanes, as a float64."""
largest = _fold(_greater)
"""The largest of the lanes, as a float64."""
bits = _unary(types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(LANES)), ir.IntType(64)))
"""The flags as an integer, lane 0 lowest."""
evens, odds = (_shuffle(list(range(first, 2 * LANES, 2))) for first in (0, 1))
"""Every other lane of two vectors that follow each other."""
weave_low, weave_high = (
    _shuffle([first + i // 2 + i % 2 * LANES for i in range(LANES)]) for first in (0, LANES // 2)
)
"""The two vectors that `evens` and `odds` came from."""
from_left, from_right = (_shuffle(list(range(first, first + LANES))) for first in (LANES - 1, 1))
"""Of two vectors that follow each other: the neighbours on the left of the second's lanes, and
those on the right of the first's."""


def _where(typing: Any, flags: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes whose flag is set, and `no` in the others."""
    return _numbers(flags, yes, no), _lowering(lambda builder, *values: builder.select(*values))


def _lowest_bit(typing: Any, number: Any) -> Any:
    """The position of the lowest set bit of what `bits` gives."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), lower


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.BaseTuple):
        indices = cgutils.unpack_tuple(builder, values[1])
    else:
        indices = [values[1]]
    item = cgutils.get_item_pointer(context, builder, kind, array, indices)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(item, vector.as_pointer())


def _real(builder: Any, vector: Any, dtype: Any, kind: Any) -> Any:
    """A vector of any real dtype as one of float32 or of float64."""
    if isinstance(dtype, types.Integer):
        return (builder.sitofp if dtype.signed else builder.uitofp)(vector, kind)
    if vector.type == kind:
        return vector
    return (builder.fptrunc if kind == _FLOATS else builder.fpext)(vector, kind)


def _get(typing: Any, array: Any, index: Any) -> Any:
    """`LANES` values of a contiguous real array from `index` on. Bounds are not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, values), align=1)
        return _real(builder, vector, array.dtype, _FLOATS)

    return (_numbers(array, index), lower) if array.layout == "C" else None


def _get_scaled(typing: Any, array: Any, index: Any, offset: Any, gain: Any) -> Any:
    """`(array[index:][:LANES] - offset) * gain` of any real dtype, worked out in float64.

    With a float32 `offset` and `gain`, the difference is rounded to float32 first. That is twice
    as quick for dtypes that float32 holds exactly, and equal values still give equal results.
    """
    factor = types.float32 if offset == gain == types.float32 else types.float64
    is_narrow = array.dtype == types.float32 or array.dtype.bitwidth <= 16
    outer = _FLOATS if factor == types.float32 else _DOUBLES
    inner = outer if is_narrow else _DOUBLES

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, values), align=1)
        shift, scale = (_broadcast(builder, value) for value in values[2:])
        centred = builder.fsub(
            _real(builder, vector, array.dtype, inner), _real(builder, shift, factor, inner)
        )
        scaled = builder.fmul(_real(builder, centred, factor, outer), scale)
        return _real(builder, scaled, factor, _FLOATS)

    return _numbers(array, index, factor, factor), lower


def _put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Store from `index` on in a contiguous float32 or unsigned array. Bounds are not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        vector = _widen(context, builder, values[2], value)
        if array.dtype != types.float32:
            vector = builder.trunc(builder.fptosi(vector, _INTEGERS), address.type.pointee)
        builder.store(vector, address, align=1)

    return (types.none(array, index, value), lower) if array.layout == "C" else None


where, lowest_bit = intrinsic(_where), intrinsic(_lowest_bit)
get, get_scaled, put = intrinsic(_get), intrinsic(_get_scaled), intrinsic(_put)
