"""Lookups and bags in sharded and quantized tables."""

from typing import Any

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .draw import FLOATS, Array, Draw
from .oracles import TF, TORCH


def embedding_lookup(d: Draw) -> Case:
    dtype = d.dtype()
    table, shards, partition = d.shards(d.pick((), (3,), (9,), (2, 2)), dtype)
    max_norm = d.pick(None, 0.5, 2.0) if dtype in FLOATS and table.ndim > 1 else None
    if ragged := d.chance(0.3):
        ids = d.ragged(depth=d.pick(1, 2), bound=len(table))
    else:
        ids = d.indices(d.shape(d.between(0, 2)), len(table))

    def lookup(flat: Array) -> Any:
        params = [tf.constant(shard) for shard in shards]
        return tf.compat.v1.nn.embedding_lookup(params, flat, partition, max_norm=max_norm)

    def call() -> Any:
        return ids.with_flat_values(lookup(ids.flat_values)) if ragged else lookup(ids)

    args = {"shards": shards, "partition": partition, "ids": ids, "max_norm": max_norm}
    return Case(TF, args, call)


def embedding_bag(d: Draw) -> Case:
    """Only PyTorch has max and a skipped id, and only TensorFlow has sqrtn and weighted means."""
    table, shards, partition = d.shards([d.pick(1, 3, 8, 17)])
    ids = d.ragged(bound=len(table), rows=d.between(1, 3 + d.size // 16))
    combiner = d.pick("sum", "mean", "sqrtn", "max")
    flat, splits = ids.values.numpy().astype("i8"), ids.row_splits.numpy()
    args = {"shards": shards, "partition": partition, "ids": ids, "combiner": combiner}
    args |= {"weights": None, "max_norm": None, "skip_id": None}

    def ask_torch() -> Any:
        return torch.nn.functional.embedding_bag(
            *map(torch.tensor, (flat, table, splits)),
            mode=combiner,
            include_last_offset=True,
            padding_idx=args["skip_id"],
        )

    def ask_tensorflow() -> Array:
        out = tf.compat.v1.nn.embedding_lookup_sparse(
            [tf.constant(shard) for shard in shards],
            ids.with_values(flat),
            args["weights"],
            partition,
            combiner=combiner,
            max_norm=args["max_norm"],
        ).numpy()
        # TensorFlow drops trailing empty bags.
        return np.pad(out, [(0, len(splits) - 1 - len(out)), (0, 0)])

    if combiner == "max" or (combiner != "sqrtn" and d.chance(0.3)):
        args["skip_id"] = d.pick(None, d.between(0, len(table) - 1))
        return Case(TORCH, args, ask_torch)
    args["weights"] = d.pick(None, ids.with_values(d.array(flat.shape)))
    args["max_norm"] = d.pick(None, None, 2.0)
    return Case(TF, args, ask_tensorflow)


def draw_float_table(d: Draw) -> Any:
    """Full-precision values, whose codes test the rounding, and now and then a constant row."""
    width = d.pick(1, 3, 8, 17, 40)
    table = d.rng.standard_normal([d.between(1, 2 + d.size // width), width]).astype("f4")
    if d.chance(0.3):
        table[0] = table[0, 0]
    return torch.tensor(table)


def draw_packed_table(d: Draw) -> Any:
    return torch.ops.quantized.embedding_bag_byte_prepack(draw_float_table(d))


def int8_quantize(d: Draw) -> Case:
    x = draw_float_table(d)
    return Case(TORCH, {"x": x}, lambda: torch.ops.quantized.embedding_bag_byte_prepack(x))


def int8_lookup(d: Draw) -> Case:
    packed = draw_packed_table(d)
    ids = d.indices(d.shape(1), len(packed))
    table = torch.ops.quantized.embedding_bag_byte_unpack(packed)
    args = {"packed": packed, "ids": ids}
    return Case(TORCH, args, lambda: torch.nn.functional.embedding(torch.tensor(ids), table))


def int8_bag(d: Draw) -> Case:
    """The bags are short: these sums are not exact, and their error grows with the length."""
    packed = draw_packed_table(d)
    ids = d.id_lists(d.row_count(), len(packed))
    weights = d.pick(None, ids.with_values(d.array(ids.values.shape)))

    def call() -> Any:
        return torch.ops.quantized.embedding_bag_byte_rowwise_offsets(
            packed,
            torch.tensor(ids.values.numpy()).long(),
            torch.tensor(ids.row_splits.numpy()),
            per_sample_weights=None if weights is None else torch.tensor(weights.values.numpy()),
            include_last_offset=True,
        )

    return Case(TORCH, {"packed": packed, "ids": ids, "weights": weights}, call)
