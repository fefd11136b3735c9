"""Arithmetic on ragged tensors."""

from typing import Any

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .dense_math import COMPARISONS
from .draw import NUMBERS, Draw, Ragged
from .oracles import TF, TORCH


def ragged_reduce(d: Draw) -> Case:
    reduce = d.pick("sum", "sum", "mean", "prod", "min", "max")
    rt = d.any_ragged("f32" if reduce == "mean" else None)
    axis = d.axis(rt.shape.rank)

    def widen(values: Any) -> Any:
        """For an empty row TensorFlow gives the extreme finite float, and we give infinity."""
        return tf.where(tf.abs(values) == rt.dtype.max, values * np.inf, values)

    def call() -> Any:
        out = getattr(tf, "reduce_" + reduce)(rt, axis)
        if reduce in ("min", "max") and rt.dtype.is_floating:
            return tf.ragged.map_flat_values(widen, out)
        return out

    return Case(TF, {"rt": rt, "reduce": reduce, "axis": axis}, call)


def elementwise(d: Draw, dtype: str, op: str) -> Case:
    """A ragged tensor with a scalar, one value for each row, or one for each element."""
    a = d.ragged(dtype, rows=d.between(2, 5))
    scalar, column = d.array([], dtype), d.array([int(a.nrows()), 1], dtype)
    b = d.pick(scalar, column, a.with_values(d.array(a.values.shape, dtype)))
    return Case(TF, {"a": a, "b": b, "op": op}, lambda: getattr(tf, op)(a, b))


def ragged_binary(d: Draw) -> Case:
    return elementwise(d, d.dtype(), d.pick("add", "subtract", "multiply", "minimum", "maximum"))


def ragged_compare(d: Draw) -> Case:
    return elementwise(d, d.pick(*NUMBERS), d.pick(*COMPARISONS))


def ragged_softmax(d: Draw) -> Case:
    rt = d.ragged(rows=d.row_count())
    return Case(TF, {"rt": rt}, lambda: tf.nn.softmax(rt))


def ragged_normalize(d: Draw) -> Case:
    rt = d.ragged(d.pick("f32", "f64"), inner=d.pick((), (2,)), rows=d.between(1, 6))
    op = d.pick("log_softmax", "l2_normalize")
    oracle = torch.log_softmax if op == "log_softmax" else torch.nn.functional.normalize

    def call() -> Ragged:
        rows = [oracle(torch.tensor(row.numpy()), dim=0) for row in rt]
        return rt.with_values(torch.cat(rows).numpy())

    return Case(TORCH, {"rt": rt, "op": op, "axis": 1}, call)


def ragged_cumsum(d: Draw) -> Case:
    rt = d.any_ragged()
    options = {"axis": d.between(rt.ragged_rank, rt.shape.rank - 1)}
    options |= {"exclusive": d.chance(0.5), "reverse": d.chance(0.5)}
    return Case(TF, {"rt": rt, **options}, lambda: tf.cumsum(rt, **options))
