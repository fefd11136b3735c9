"""Cutting, joining and reordering ragged tensors."""

from typing import Any

import numpy as np
import tensorflow as tf

from .case import Case, Disagreement
from .draw import ELEMENTS, Draw
from .oracles import REFUSALS, TF


def index_lists(rows: Any, key: list[int | slice]) -> Any:
    if not key:
        return rows
    if isinstance(key[0], int):
        return index_lists(rows[key[0]], key[1:])
    return [index_lists(row, key[1:]) for row in rows[key[0]]]


def ragged_index(d: Draw) -> Case:
    """Indexing of Python's lists is the rule, and a case is kept if TensorFlow agrees with it."""
    rt = d.any_ragged()
    length = d.between(1, rt.shape.rank)
    points = d.between(0, length)
    key: list[int | slice] = [d.between(-2, 2) for _ in range(points)]
    key += [d.span() for _ in range(length - points)]

    def call() -> Any:
        expected = index_lists(rt.to_list(), key)
        try:
            out = rt[tuple(key)]
        except REFUSALS as refusal:
            raise Disagreement from refusal
        lists = out.to_list() if isinstance(out, tf.RaggedTensor) else out.numpy().tolist()
        if lists != expected:
            raise Disagreement
        return out

    return Case(TF, {"rt": rt, "key": key}, call)


def ragged_concat(d: Draw) -> Case:
    dtype, depth, axis, rows = d.dtype(), d.pick(1, 1, 2), d.pick(0, 1), d.between(1, 4)
    parts = [
        d.ragged(dtype, depth, rows=rows + d.chance(0.04) if axis else None)
        for _ in range(d.between(1, 3))
    ]
    return Case(TF, {"parts": parts, "axis": axis}, lambda: tf.concat(parts, axis))


def ragged_stack(d: Draw) -> Case:
    dtype, depth, axis, rows = d.pick(*ELEMENTS), d.pick(1, 1, 2), d.pick(0, 1), d.between(1, 4)
    parts = [
        d.ragged(dtype, depth, rows=rows + d.chance(0.04) if axis else None)
        for _ in range(d.between(1, 3))
    ]
    return Case(TF, {"parts": parts, "axis": axis}, lambda: tf.ragged.stack(parts, axis))


def ragged_gather(d: Draw) -> Case:
    rt = d.ragged(d.dtype(), d.pick(1, 2), d.pick((), (2,)), rows=d.row_count())
    indices = d.indices([d.between(0, 4 + d.size // 16)], int(rt.nrows()))
    return Case(TF, {"rt": rt, "indices": indices}, lambda: tf.gather(rt, indices))


def ragged_gather_within(d: Draw) -> Case:
    """Every index is valid: for one past its row's end, TensorFlow reads the next row."""
    rt = d.ragged(d.pick(*ELEMENTS), d.pick(1, 1, 2), d.pick((), (2,)), rows=d.between(1, 6))
    lengths = rt.row_lengths().numpy()
    counts = d.lengths(len(lengths), d.size // 4) * (lengths > 0)
    picks = d.rng.integers(0, np.repeat(lengths, counts)).astype(d.pick("i4", "i8"))
    indices = tf.RaggedTensor.from_row_lengths(picks, counts)
    return Case(TF, {"rt": rt, "indices": indices}, lambda: tf.gather(rt, indices, batch_dims=1))


def ragged_mask(d: Draw) -> Case:
    rt = d.ragged(d.dtype(), d.pick(1, 2))
    if d.chance(0.5):
        mask = rt.with_flat_values(d.array([rt.flat_values.shape[0]], "bool"))
    else:
        mask = d.array([int(rt.nrows())], "bool")
    return Case(TF, {"rt": rt, "mask": mask}, lambda: tf.ragged.boolean_mask(rt, mask))


def ragged_tile(d: Draw) -> Case:
    rt = d.any_ragged(d.pick(*ELEMENTS))
    multiples = [d.pick(0, 1, 1, 1, 2, 2, 3) for _ in range(rt.shape.rank)]
    return Case(TF, {"rt": rt, "multiples": multiples}, lambda: tf.tile(rt, multiples))


def ragged_reverse(d: Draw) -> Case:
    rt = d.any_ragged(d.pick(*ELEMENTS))
    axis = d.axis(rt.shape.rank)
    return Case(TF, {"rt": rt, "axis": axis}, lambda: tf.reverse(rt, [axis]))


def ragged_merge_dims(d: Draw) -> Case:
    rt = d.any_ragged(d.pick(*ELEMENTS))
    outer = d.between(0, rt.shape.rank - 1)
    inner = d.axis(rt.shape.rank) if d.chance(0.3) else d.between(outer, rt.shape.rank - 1)
    return Case(TF, {"rt": rt, "outer": outer, "inner": inner}, lambda: rt.merge_dims(outer, inner))
