"""Ragged tensors to and from their other forms."""

from typing import Any

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .draw import ELEMENTS, NUMBERS, Draw
from .oracles import TF, TORCH


def ragged_parts(d: Draw) -> Case:
    rt = d.any_ragged()
    names = ("row_lengths", "value_rowids", "row_starts", "row_limits", "bounding_shape")
    return Case(TF, {"rt": rt}, lambda: [getattr(rt, name)() for name in names])


def ragged_from(d: Draw) -> Case:
    rt = d.ragged(d.dtype(), rows=d.between(1, 6))
    kind = d.pick("row_splits", "row_lengths", "value_rowids", "row_starts", "row_limits")
    partition = np.array(rt.row_splits if kind == "row_splits" else getattr(rt, kind)())
    if partition.size and d.chance(0.3):
        partition[d.between(0, partition.size - 1)] += d.pick(-3, -1, 1, 3)
    extra = {"nrows": int(rt.nrows())} if kind == "value_rowids" else {}
    build = getattr(tf.RaggedTensor, "from_" + kind)
    args = {"values": rt.values, "kind": kind, "partition": partition, **extra}
    return Case(TF, args, lambda: build(rt.values, partition, **extra))


def ragged_to_dense(d: Draw) -> Case:
    rt, pad = d.any_ragged(), d.pick(0, -1, 7)
    outer = [d.pick(None, d.between(1, 6)) for _ in range(rt.ragged_rank + 1)]
    shape = d.pick(None, outer + rt.flat_values.shape[1:].as_list())
    return Case(TF, {"rt": rt, "pad": pad, "shape": shape}, lambda: rt.to_tensor(pad, shape=shape))


def ragged_pad(d: Draw) -> Case:
    """The padded tensor and its mask."""
    rt = d.ragged(d.pick(*NUMBERS), inner=d.pick((), (2,)), rows=d.between(1, 6))
    pad, side = d.pick(0, 7), d.pick("left", "left", "right")

    def call() -> list[Any]:
        rows = [torch.tensor(row.numpy()) for row in rt]
        marks = [torch.ones(len(row), dtype=torch.bool) for row in rows]
        padded = torch.nn.utils.rnn.pad_sequence
        return [padded(rows, True, pad, side), padded(marks, True, 0, side)]

    return Case(TORCH, {"rt": rt, "pad": pad, "side": side}, call)


def ragged_from_dense(d: Draw) -> Case:
    x = d.array(d.shape(2, empty=0), d.dtype())
    lengths, pad = None, None
    if d.chance(0.5):
        lengths = d.lengths(len(x), x.shape[1])
    else:
        pad = 0
        x[d.rng.random(x.shape) < 0.5] = pad
    args = {"x": x, "lengths": lengths, "pad": pad}
    return Case(TF, args, lambda: tf.RaggedTensor.from_tensor(x, lengths=lengths, padding=pad))


def ragged_to_sparse(d: Draw) -> Case:
    rt = d.any_ragged(d.pick(*ELEMENTS))

    def call() -> list[Any]:
        sparse = rt.to_sparse()
        return [sparse.indices, sparse.values, sparse.dense_shape]

    return Case(TF, {"rt": rt}, call)


def ragged_from_sparse(d: Draw) -> Case:
    sparse = d.ragged(d.pick(*ELEMENTS)).to_sparse()
    indices, values, shape = sparse.indices.numpy(), sparse.values, sparse.dense_shape.numpy()
    if len(indices) and d.chance(0.15):
        indices[d.between(0, len(indices) - 1), 1] += 1
    args = {"indices": indices, "values": values, "nrows": int(shape[0])}
    coordinates = tf.SparseTensor(indices, values, shape)
    return Case(TF, args, lambda: tf.RaggedTensor.from_sparse(coordinates))


def ragged_group(d: Draw) -> Case:
    values, nrows = d.array([*d.shape(1), *d.pick((), (2,))], d.pick(*ELEMENTS)), d.row_count()
    rowids = d.indices([len(values)], nrows)
    args = {"values": values, "rowids": rowids, "nrows": nrows}
    return Case(TF, args, lambda: tf.ragged.stack_dynamic_partitions(values, rowids, nrows))


def ragged_range(d: Draw) -> Case:
    dtype, rows = d.dtype(), d.row_count()
    starts, stops, steps = (d.array(d.pick([], [rows], [rows]), dtype) for _ in range(3))
    if d.chance(0.9):
        steps[steps == 0] = 1
    args = {"starts": starts, "stops": stops, "steps": steps}
    return Case(TF, args, lambda: tf.ragged.range(starts, stops, steps))
