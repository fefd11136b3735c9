"""Top-k and sorting, dense and ragged."""

from typing import Any

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .draw import ELEMENTS, NUMBERS, Array, Draw, Ragged
from .oracles import TF, TORCH


def ranked(x: Array, axis: int, largest: bool) -> list[Any]:
    """Values and indices. torch.topk leaves ties open; a stable sort orders them as TensorFlow."""
    return list(torch.sort(torch.as_tensor(x), dim=axis, descending=largest, stable=True))


def from_rows(rows: list[Any]) -> Ragged:
    flat = np.concatenate([row.numpy() for row in rows])
    return tf.RaggedTensor.from_row_lengths(flat, [len(row) for row in rows])


def draw_filter(d: Draw, queries: int, items: int) -> dict[str, Any]:
    exclude = d.pick(None, d.id_lists(queries, items))
    return {"exclude": exclude, "allow": d.pick(None, d.array([items], "bool"))}


def best_allowed(scores: Array, k: int, largest: bool, exclude: Ragged, allow: Array) -> list[Any]:
    """The values and indices of each row's best `k` among those that pass the filter."""
    passes = torch.ones(scores.shape, dtype=torch.bool)
    if allow is not None:
        passes &= torch.tensor(allow)
    if exclude is not None:
        passes[exclude.value_rowids().numpy(), exclude.values.numpy()] = False
    values, indices = ranked(scores, 1, largest)
    kept = passes.gather(1, indices)
    return [
        from_rows([row[keep][:k] for row, keep in zip(part, kept, strict=True)])
        for part in (values, indices)
    ]


def top_k(d: Draw) -> Case:
    shape, dtype = d.any_shape(), d.pick("f32", "f32", "f64", "f16", "i32", "i64", "u8")
    x = d.array(shape, dtype, d.chance(0.4))
    axis, largest = d.axis(x.ndim), d.chance(0.7)
    k = x.shape[axis] + 1 if d.chance(0.05) else d.between(0, x.shape[axis])
    args = {"x": x, "k": k, "axis": axis, "largest": largest}
    return Case(TORCH, args, lambda: [part.narrow(axis, 0, k) for part in ranked(x, axis, largest)])


def top_k_filtered(d: Draw) -> Case:
    x = d.array(d.shape(2, empty=0), d.pick(*NUMBERS), d.chance(0.4))
    k, largest, rules = d.between(0, x.shape[1]), d.chance(0.7), draw_filter(d, *x.shape)
    args = {"x": x, "k": k, "largest": largest, **rules}
    return Case(TORCH, args, lambda: best_allowed(x, k, largest, **rules))


def top_k_merge(d: Draw) -> Case:
    """The parts are the top k of column ranges, so their merge is the top k of the whole."""
    x = d.array(d.shape(2, empty=0), d.pick(*NUMBERS), d.chance(0.4))
    k, largest = d.between(0, x.shape[1]), d.chance(0.7)
    cuts = sorted(d.between(0, x.shape[1]) for _ in range(d.between(0, 3)))

    def best(part: Array) -> list[Any]:
        return [half[:, :k] for half in ranked(part, 1, largest)]

    values, indices = zip(*map(best, np.split(x, cuts, 1)), strict=True)
    args = {"values": values, "indices": indices, "offsets": [0, *cuts], "k": k, "largest": largest}
    return Case(TORCH, args, lambda: best(x))


def arg_best(d: Draw) -> Case:
    largest = d.chance(0.5)
    # torch.argmin picks a NaN, where ours passes over it.
    x = d.array(d.any_shape(), d.pick(*NUMBERS), largest and d.chance(0.5))
    axis, oracle = d.axis(x.ndim), torch.argmax if largest else torch.argmin
    args = {"x": x, "axis": axis, "largest": largest}
    return Case(TORCH, args, lambda: oracle(torch.tensor(x), axis))


def sort(d: Draw) -> Case:
    x = d.array(d.any_shape(), d.pick(*ELEMENTS), d.chance(0.4))
    axis, largest = d.axis(x.ndim), d.chance(0.5)
    return Case(TORCH, {"x": x, "axis": axis, "largest": largest}, lambda: ranked(x, axis, largest))


def ragged_top_k(d: Draw) -> Case:
    rt, k = d.ragged(d.dtype(), rows=d.row_count()), d.between(0, 5)

    def call() -> list[Ragged]:
        rows = [tf.math.top_k(row, min(k, len(row)), index_type=tf.int64) for row in rt]
        return [from_rows(list(part)) for part in zip(*rows, strict=True)]

    return Case(TF, {"rt": rt, "k": k}, call)


def ragged_arg_best(d: Draw) -> Case:
    rt, largest = d.ragged(d.pick(*NUMBERS), rows=d.between(1, 6)), d.chance(0.5)
    if d.chance(0.8):
        rt = tf.ragged.boolean_mask(rt, rt.row_lengths() > 0)
    oracle = torch.argmax if largest else torch.argmin

    def call() -> Array:
        return np.array([oracle(torch.tensor(row.numpy()), 0).item() for row in rt], "i8")

    return Case(TORCH, {"rt": rt, "largest": largest}, call)


def ragged_sort(d: Draw) -> Case:
    rt, largest = d.ragged(d.pick(*ELEMENTS), rows=d.between(1, 6)), d.chance(0.5)

    def call() -> list[Ragged]:
        rows = [ranked(row.numpy(), 0, largest) for row in rt]
        return [from_rows(list(part)) for part in zip(*rows, strict=True)]

    return Case(TORCH, {"rt": rt, "largest": largest}, call)
