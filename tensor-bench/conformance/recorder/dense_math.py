"""Arithmetic on dense tensors."""

from typing import Any

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .draw import ELEMENTS, FLOATS, NUMBERS, Array, Draw
from .encoding import DTYPES
from .oracles import TF, TORCH

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def draw_operands(d: Draw, dtype: str) -> tuple[Array, Array]:
    """Two arrays that mostly broadcast."""
    shape, special = d.any_shape(), d.chance(0.4)

    def operand() -> Array:
        trailing = shape[d.pick(0, d.between(0, len(shape))) :]
        return d.array([d.pick(n, n, 1) + d.chance(0.03) for n in trailing], dtype, special)

    return operand(), operand()


def binary(d: Draw) -> Case:
    dtype = d.pick(*NUMBERS)
    op = d.pick("add", "subtract", "multiply", "divide", "divide", "minimum", "maximum")
    a, b = draw_operands(d, dtype)
    floors = op == "divide" and dtype not in FLOATS
    if floors and d.chance(0.8):
        b[b == 0] = 5
    oracle = torch.floor_divide if floors else getattr(torch, op)
    return Case(TORCH, {"a": a, "b": b, "op": op}, lambda: oracle(torch.tensor(a), torch.tensor(b)))


def compare(d: Draw) -> Case:
    (a, b), op = draw_operands(d, d.pick(*ELEMENTS)), d.pick(*COMPARISONS)
    oracle = torch.eq if op == "equal" else getattr(torch, op)
    return Case(TORCH, {"a": a, "b": b, "op": op}, lambda: oracle(torch.tensor(a), torch.tensor(b)))


def reduce(d: Draw) -> Case:
    how = d.pick("sum", "sum", "mean", "prod", "min", "max")
    dtype = d.pick("f32", "f64") if how == "mean" else d.dtype()
    x = d.array(d.any_shape(), dtype, d.chance(0.3))
    axis, keepdims = d.axis(x.ndim), d.chance(0.5)
    if how == "prod" and dtype in FLOATS:
        # Whether a long product overflows depends on the order, so all but a few factors are 1.
        x[d.rng.random(x.shape) * x.shape[axis] > 8] = 1
    oracle = getattr(tf, "reduce_" + how)
    args = {"x": x, "reduce": how, "axis": axis, "keepdims": keepdims}
    return Case(TF, args, lambda: oracle(x, axis, keepdims))


def softmax(d: Draw) -> Case:
    x = d.array(d.any_shape(empty=0), d.pick("f32", "f64")) * d.pick(1, 1, 400)
    if d.chance(0.2):
        x[d.rng.random(x.shape) < 0.3] = -np.inf
    axis, log = d.axis(x.ndim), d.chance(0.3)
    oracle = torch.log_softmax if log else torch.softmax
    return Case(TORCH, {"x": x, "axis": axis, "log": log}, lambda: oracle(torch.tensor(x), axis))


def l2_normalize(d: Draw) -> Case:
    x = d.array(d.any_shape(), d.pick("f32", "f64"))
    x[d.rng.random(x.shape) < d.pick(0, 0.7)] = 0
    axis = d.axis(x.ndim)
    args = {"x": x, "axis": axis}
    return Case(TORCH, args, lambda: torch.nn.functional.normalize(torch.tensor(x), dim=axis))


def matmul(d: Draw) -> Case:
    (m, k, n), dtype = d.shape(3), d.pick("f32", "f64")
    a = d.array([*d.pick((), (), (2,), (2, 1)), m, k], dtype)
    b = d.array([*d.pick((), (), (2,)), k, n], dtype)
    return Case(TORCH, {"a": a, "b": b}, lambda: torch.tensor(a) @ torch.tensor(b))


def cast(d: Draw) -> Case:
    """A float stays within an integer target's range, beyond which ours saturates."""
    source, target = d.pick(*ELEMENTS), d.pick(*ELEMENTS)
    x = d.array(d.any_shape(), source, target in (*FLOATS, "bool"))
    if source in FLOATS and target == "u8":
        x = np.abs(x)
    elif source in ("f32", "i32", "i64"):
        x *= d.pick(1, 1001, 1000003)

    def call() -> Any:
        return torch.tensor(x).to(getattr(torch, np.dtype(DTYPES[target]).name))

    return Case(TORCH, {"x": x, "dtype": target}, call)
