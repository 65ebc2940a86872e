"""Explicit vectors for kernels, on LLVM's portable vector types, so nothing here is tied to one processor.

Numba does not vectorise short loops well. A `Vector` supports arithmetic, bitwise and comparison operators
with another of its type or with a scalar. Indices into arrays are flat and unchecked; lane counts are literals.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lutsmith.jit.compile import Array

_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, types.Float)


def _is_signed(dtype: Any) -> bool:
    return getattr(dtype, "signed", False)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), _I32(0))
    return _shuffle(builder, first, empty, [0] * vector.lanes)


def address_of(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any = None) -> Any:
    """In an intrinsic whose first two arguments are an array and a flat index: a pointer to that element."""
    array_type, index_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    pointer = builder.gep(data, [context.cast(builder, arguments[1], index_type, types.intp)], inbounds=True)
    return pointer if pointee is None else builder.bitcast(pointer, pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if _is_float(vector.dtype) else 'i'}{vector.dtype.bitwidth}"


def _define(operation: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(operation)
    def typing(_: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
                return Vector(types.boolean, left.lanes) if compares else left
            return None

        return typer

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def lowering(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, given = signature.args
        return emit(builder, vector.dtype, arguments[0], _as_vector(context, builder, arguments[1], given, vector))


def _arithmetic(unsigned: str, signed: str, real: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(builder, real if _is_float(dtype) else signed if _is_signed(dtype) else unsigned)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        integer = builder.icmp_signed if _is_signed(dtype) else builder.icmp_unsigned
        return (builder.fcmp_ordered if _is_float(dtype) else integer)(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, left, right: builder.select(
        _comparison(symbol)(builder, dtype, left, right), left, right
    )


for _name, _instructions in {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "truediv": ("udiv", "sdiv", "fdiv"),
    "and": ("and_", "and_", ""),
    "or": ("or_", "or_", ""),
    "xor": ("xor", "xor", ""),
    "lshift": ("shl", "shl", ""),
    "rshift": ("lshr", "ashr", ""),
}.items():
    _define(getattr(operator, f"__{_name}__"), _arithmetic(*_instructions))
    _define(getattr(operator, f"__i{_name}__"), _arithmetic(*_instructions))
for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _comparison(_symbol), compares=True)
_define(min, _extreme("<"))
_define(max, _extreme(">"))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address_of(context, builder, signature, arguments, context.get_value_type(vector)), align=1)

    return vector(array, index, lanes), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address_of(context, builder, signature, arguments, arguments[2].type), align=1)

    return (types.none(array, index, vector), emit) if vector.dtype == array.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = address_of(context, builder, signature, arguments, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, _I32(0), _I32(3), _I32(1)])

    return types.none(array, index), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """`value`, in its own type, in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, given: _as_vector(
        context, builder, given[0], value, vector
    )


@intrinsic
def select(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], arguments[1], _as_vector(context, builder, arguments[2], other, chosen))

    return chosen(condition, chosen, other), emit


@intrinsic
def convert(typing: Any, vector: Any, to: Any) -> Any:
    """Each lane as the type of the array `to`, or as the NumPy type `to`, by C's rules."""
    source, result = vector.dtype, Vector(to.dtype, vector.lanes)
    if _is_float(source) != _is_float(result.dtype):
        name = "fptosi" if _is_float(source) else "sitofp" if _is_signed(source) else "uitofp"
    elif getattr(source, "bitwidth", 1) > result.dtype.bitwidth:
        name = "fptrunc" if _is_float(source) else "trunc"
    else:
        name = "fpext" if _is_float(source) else "sext" if _is_signed(source) else "zext"

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, name)(arguments[0], context.get_value_type(result))

    return result(vector, to), emit


@intrinsic
def to_mask(typing: Any, flags: Any) -> Any:
    """An unsigned integer whose bit `i` is lane `i`."""
    mask = types.Integer.from_bitwidth(flags.lanes, signed=False)
    return mask(flags), lambda context, builder, _, given: builder.bitcast(given[0], ir.IntType(flags.lanes))


@intrinsic
def from_mask(typing: Any, mask: Any) -> Any:
    """One boolean lane for each bit of an integer."""
    flags = Vector(types.boolean, mask.bitwidth)
    return flags(mask), lambda context, builder, _, given: builder.bitcast(given[0], context.get_value_type(flags))


def _on_each_lane(operation: str, vector: Any) -> Any:
    name = f"llvm.{operation}.{_suffix(vector)}"
    return vector(vector), lambda context, builder, _, given: _call(builder, name, given[0].type, [given[0]])


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    return _on_each_lane("sqrt", vector)


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if _is_float(vector.dtype):
            return _call(builder, f"llvm.fabs.{_suffix(vector)}", arguments[0].type, [arguments[0]])
        return _call(builder, f"llvm.abs.{_suffix(vector)}", arguments[0].type, [arguments[0], cgutils.false_bit])

    return vector(vector), emit


@intrinsic
def count_ones(typing: Any, vector: Any) -> Any:
    return _on_each_lane("ctpop", vector)


@intrinsic
def bits_of(typing: Any, floats: Any) -> Any:
    """The lanes' bits, as integers."""
    result = Vector(types.Integer.from_bitwidth(floats.dtype.bitwidth), floats.lanes)
    return result(floats), lambda context, builder, _, given: builder.bitcast(given[0], context.get_value_type(result))


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return mask(mask), lambda context, builder, _, given: builder.cttz(given[0], cgutils.true_bit)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Adds halves until one lane is left: a fixed order, so the sum is the same on every processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, add = arguments[0], builder.fadd if _is_float(vector.dtype) else builder.add
        while (half := value.type.count // 2) > 0:
            value = add(*(_shuffle(builder, value, value, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def transpose_tile(typing: Any, source: Any, column: Any, starts: Any, target: Any, at: Any, stride: Any) -> Any:
    """`target[at + j * stride + i] = source[starts[i] + column + j]` for 32 rows `i` and 16 columns `j`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin = address_of(context, builder, signature, arguments)
        offsets, output = (context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (2, 3))
        half = ir.VectorType(context.get_value_type(source.dtype), 16)

        def row(index: int) -> Any:
            start = builder.gep(origin, [builder.load(builder.gep(offsets, [_I32(index)]))])
            return builder.load(builder.bitcast(start, half.as_pointer()), align=1)

        # Four rounds of interleaving transpose 16 x 16; each vector carries two such squares.
        vectors = [_shuffle(builder, row(i), row(i + 16), list(range(32))) for i in range(16)]
        zips = [[side + part + i // 2 + 32 * (i % 2) for side in (0, 16) for i in range(16)] for part in (0, 8)]
        for _ in range(4):
            vectors = [_shuffle(builder, vectors[i], vectors[i + 8], picks) for i in range(8) for picks in zips]
        for index, vector in enumerate(vectors):
            place = builder.add(arguments[4], builder.mul(arguments[5], arguments[5].type(index)))
            builder.store(vector, builder.bitcast(builder.gep(output, [place]), vector.type.as_pointer()), align=1)

    return types.none(source, column, starts, target, types.intp, types.intp), emit
