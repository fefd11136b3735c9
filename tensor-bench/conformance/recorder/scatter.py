"""Scatter by element, by row and by coordinates."""

from typing import Any

import tensorflow as tf
import torch

from .case import Case
from .draw import Array, Draw
from .oracles import TF, TORCH

TORCH_REDUCE = {"add": "sum", "multiply": "prod", "mean": "mean", "min": "amin", "max": "amax"}


def scatter(d: Draw) -> Case:
    dtype, shape = d.dtype(), d.any_shape(empty=0)
    axis = d.axis(len(shape))
    reduce = d.pick("replace", "replace", "add", "add", "multiply", "mean", "min", "max")
    special = reduce in ("replace", "min", "max") and d.chance(0.3)
    reach = [d.between(1, n) + d.chance(0.03) for n in shape]
    reach[axis] = d.between(0, shape[axis] + 3)
    dest, index = d.array(shape, dtype, special), d.indices(reach, shape[axis]).astype("i8")
    scalar = reduce in ("replace", "add", "multiply") and d.chance(0.25)
    short = index.size > 0 and d.chance(0.04)
    src_shape = [] if scalar else [n - 1 if short else n + d.between(0, 1) for n in reach]
    src = d.array(src_shape, dtype, special)
    include_self = scalar or reduce == "replace" or d.chance(0.6)

    def call() -> Any:
        out, at = torch.tensor(dest), torch.tensor(index)
        values = src.item() if scalar else torch.tensor(src)
        if reduce == "replace":
            return out.scatter_(axis, at, values)
        if scalar:
            return out.scatter_(axis, at, values, reduce=reduce)
        how = TORCH_REDUCE[reduce]
        return out.scatter_reduce_(axis, at, values, how, include_self=include_self)

    args = {"dest": dest, "axis": axis, "index": index, "src": src}
    return Case(TORCH, args | {"reduce": reduce, "include_self": include_self}, call)


def scatter_rows(d: Draw) -> Case:
    dtype, shape = d.dtype(), d.any_shape(empty=0)
    reduce, include_self = d.pick("add", "add", "multiply", "mean", "min", "max"), d.chance(0.5)
    index = d.indices([d.between(0, 2 * shape[0])], shape[0])
    dest, src = d.array(shape, dtype), d.array([len(index), *shape[1:]], dtype)

    def call() -> Any:
        at = torch.tensor(index).long().view(-1, *[1] * (src.ndim - 1)).expand(src.shape)
        out, how = torch.tensor(dest), TORCH_REDUCE[reduce]
        return out.scatter_reduce_(0, at, torch.tensor(src), how, include_self=include_self)

    args = {"dest": dest, "index": index, "src": src}
    return Case(TORCH, args | {"reduce": reduce, "include_self": include_self}, call)


def draw_updates(d: Draw) -> tuple[str, list[int], Array, Array]:
    """A destination's type and shape, coordinates in it, and what goes there."""
    dtype, shape, lead = d.dtype(), d.any_shape(empty=0), d.any_shape(2)
    depth = d.between(1, len(shape))
    return dtype, shape, d.coordinates(lead, shape[:depth]), d.array(lead + shape[depth:], dtype)


def scatter_nd(d: Draw) -> Case:
    _, shape, indices, updates = draw_updates(d)
    args = {"indices": indices, "updates": updates, "shape": shape}
    return Case(TF, args, lambda: tf.scatter_nd(**args))


def scatter_nd_into(d: Draw) -> Case:
    dtype, shape, indices, updates = draw_updates(d)
    dest, reduce = d.array(shape, dtype), d.pick("replace", "add", "min", "max")
    oracle = getattr(tf, "tensor_scatter_nd_" + reduce.replace("replace", "update"))
    args = {"dest": dest, "indices": indices, "updates": updates, "reduce": reduce}
    return Case(TF, args, lambda: oracle(dest, indices, updates))
