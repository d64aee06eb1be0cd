"""Eight float64 values as one value, for use inside compiled functions.

The sift's inner loops pack and shuffle values, which no compiler vectorises unaided. These operations are
LLVM vector code, which compiles for any processor and fixes the order of every sum. Lanes support + - * / with
lanes or numbers. A comparison gives a byte whose bit k is the answer for lane k.

`load` and `store` check no bounds: use them on arrays from `buffer`, which has room to spare.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)

# An intrinsic is written with a typing context as its first argument and called without it, which mypy cannot follow.
intrinsic: Any = extending.intrinsic


def buffer(*shape: int) -> np.ndarray:
    """Zeros whose rows start on a cache line and run on for at least WIDTH values past the length asked for."""
    padded = (*shape[:-1], (shape[-1] // WIDTH + 2) * WIDTH)
    flat = np.zeros(np.prod(padded) + WIDTH)
    start = -flat.ctypes.data // flat.itemsize % WIDTH
    return flat[start : start - WIDTH].reshape(padded)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _join(builder: Any, values: list[Any]) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, Lanes):
        return value
    return _join(builder, [context.cast(builder, value, kind, types.float64)] * WIDTH)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """array[start : start + WIDTH]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return Lanes()(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """array[start : start + WIDTH] = values"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, Lanes()), emit


@intrinsic
def ramp(_: Any, start: Any, step: Any) -> Any:
    """start, start + step, start + 2 step, ..."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, stride = (_join(builder, [value] * WIDTH) for value in args)
        return builder.fadd(first, builder.fmul(stride, _VECTOR([float(lane) for lane in range(WIDTH)])))

    return Lanes()(types.float64, types.float64), emit


@intrinsic
def pick(_: Any, values: Any, order: Any) -> Any:
    """Rearrange lanes: byte k of the integer `order` names the lane that goes to place k."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = builder.bitcast(args[1], ir.VectorType(ir.IntType(8), WIDTH))
        places = builder.zext(places, ir.VectorType(ir.IntType(64), WIDTH))
        if "+avx512f" in context.codegen().magic_tuple()[2]:  # one instruction, which LLVM does not find by itself
            kind = ir.FunctionType(_VECTOR, [_VECTOR, places.type])
            permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.permvar.df.512")
            return builder.call(permute, [args[0], places])
        sources = [builder.extract_element(places, _INDEX(lane)) for lane in range(WIDTH)]
        return _join(builder, [builder.extract_element(args[0], source) for source in sources])

    return Lanes()(Lanes(), types.uint64), emit


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, added in pairs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for distance in (4, 2, 1):
            partners = ir.VectorType(_INDEX, WIDTH)([lane ^ distance for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, _INDEX(0))

    return types.float64(Lanes()), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _define(operation: Any, result: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(operation)
    def typer(_: Any) -> Any:
        return lambda left, right: result if Lanes() in (left, right) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    @lower_builtin(operation, types.Number, Lanes)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in zip(args, signature.args)))


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"])


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.zext(
        builder.bitcast(builder.fcmp_ordered(symbol, left, right), ir.IntType(WIDTH)), ir.IntType(64)
    )


_define(operator.add, Lanes(), _arithmetic("fadd"))
_define(operator.sub, Lanes(), _arithmetic("fsub"))
_define(operator.mul, Lanes(), _arithmetic("fmul"))
_define(operator.truediv, Lanes(), _arithmetic("fdiv"))
_define(operator.gt, types.int64, _comparison(">"))
_define(operator.eq, types.int64, _comparison("=="))
