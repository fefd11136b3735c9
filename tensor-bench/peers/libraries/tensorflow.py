"""TensorFlow, with each job traced into a graph beforehand."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from job import Job, Operations, Peer

v1 = tf.compat.v1


def traced(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """The arguments stay inputs of the graph, so that nothing is folded into a constant."""
    graph = tf.function(function, autograph=False).get_concrete_function(*arguments)
    return lambda: graph(*arguments)


def shards(job: Job) -> list[Any]:
    count = job.count("shards")
    return [tf.constant(job["table"][shard::count]) for shard in range(count)]


def ragged(job: Job, values: str) -> Any:
    return tf.RaggedTensor.from_row_splits(job[values], job["row_splits"])


def lookup_sharded(job: Job) -> list[Peer]:
    def lookup(table: Any, ids: Any) -> Any:
        return v1.nn.embedding_lookup(table, ids, partition_strategy="mod")

    return [Peer("embedding_lookup", traced(lookup, shards(job), tf.constant(job["ids"])))]


def bag_sharded(job: Job) -> list[Peer]:
    table, bags = shards(job), ragged(job, "ids")

    def sparse(table: Any, ids: Any) -> Any:
        return v1.nn.embedding_lookup_sparse(
            table, ids, None, partition_strategy="mod", combiner="sum", allow_fast_lookup=True
        )

    def segments(table: Any, ids: Any, bag_of_id: Any) -> Any:
        rows = v1.nn.embedding_lookup(table, ids, partition_strategy="mod")
        return tf.math.segment_sum(rows, bag_of_id)

    def with_trailing_empty_bags(pooled: Any) -> list[Any]:
        return [np.pad(pooled, [(0, int(bags.nrows()) - len(pooled)), (0, 0)])]

    calls = {
        "embedding_lookup_sparse": traced(sparse, table, bags.to_sparse()),
        "segment_sum": traced(segments, table, bags.values, bags.value_rowids()),
    }
    return [Peer(form, call, with_trailing_empty_bags) for form, call in calls.items()]


def top_k(job: Job) -> list[Peer]:
    k = job.count("k")
    return [Peer("top_k", traced(lambda x: tf.math.top_k(x, k), tf.constant(job["x"])))]


def gather_nd(job: Job) -> list[Peer]:
    x, index = tf.constant(job["x"]), tf.constant(job["index"])
    return [Peer("gather_nd", traced(lambda x, index: tf.gather_nd(x, index), x, index))]


def ragged_pad(job: Job) -> list[Peer]:
    shape = [None, job.count("width")]
    return [
        Peer("to_tensor", traced(lambda rows: rows.to_tensor(shape=shape), ragged(job, "values")))
    ]


def ragged_gather(job: Job) -> list[Peer]:
    call = traced(
        lambda x, rows: tf.gather(x, rows), ragged(job, "values"), tf.constant(job["rows"])
    )
    return [Peer("gather", call, lambda picked: [picked.values, picked.row_splits])]


def gate(job: Job) -> list[Peer]:
    with tf.Graph().as_default():
        x, k = v1.placeholder(tf.float32, [None, None]), v1.placeholder(tf.int32, [])
        values, indices = tf.math.top_k(x, k, sorted=False)
        rows = tf.tile(tf.range(tf.shape(x)[0])[:, None], [1, k])
        out = tf.scatter_nd(tf.stack([rows, indices], -1), tf.nn.softmax(values), tf.shape(x))
        session = v1.Session()
    feed = {x: job["x"], k: job.count("k")}
    return [Peer("Session", lambda: session.run(out, feed))]


OPERATIONS: Operations = {
    "lookup_sharded": lookup_sharded,
    "bag_sharded": bag_sharded,
    "top_k": top_k,
    "gather_nd": gather_nd,
    "ragged_pad": ragged_pad,
    "ragged_gather": ragged_gather,
    "gate": gate,
}
