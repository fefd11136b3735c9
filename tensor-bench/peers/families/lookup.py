"""Rows of a table by id."""

from typing import Any

from job import Job, Peer, Peers, aligned_array, bits, offer
from libraries import np, tf, torch
from libraries.graphs import node, traced
from libraries.pytorch import tensor, tensors

INT8_TRAILER = 8


def is_quantized(job: Job) -> bool:
    return bool(job["table"].dtype == np.uint8)


def dequantized(job: Job) -> Any:
    """The table as floats, for a library that has no int8 rows."""
    table = job["table"]
    if not is_quantized(job):
        return table
    trailer = table[:, -INT8_TRAILER:].copy().view(np.float32)
    out = aligned_array((len(table), table.shape[1] - INT8_TRAILER), np.float32)
    np.multiply(table[:, :-INT8_TRAILER], trailer[:, :1], out=out)
    return np.add(out, trailer[:, 1:], out=out)


def output(job: Job) -> Any:
    return aligned_array((len(job["ids"]), job["table"].shape[1]), job["table"].dtype)


@offer("torch", "lookup")
def with_torch(job: Job) -> Peers:
    table, ids = tensors(job, "table", "ids")
    if is_quantized(job):
        pool = torch.ops.quantized.embedding_bag_byte_rowwise_offsets
        singles = torch.arange(len(ids), dtype=ids.dtype)
        yield Peer("byte_rowwise_offsets", lambda: pool(table, ids, singles))
    else:
        out = tensor(output(job))
        yield Peer("index_select", lambda: torch.index_select(table, 0, ids, out=out))


@offer("onnxruntime", "lookup")
def with_onnxruntime(job: Job) -> Peers:
    if not is_quantized(job):
        yield from node(job, "Gather", [job["table"], job["ids"]], [output(job)])


@offer("numpy", "lookup")
def with_numpy(job: Job) -> Peers:
    if not is_quantized(job):
        table, ids, out = bits(job["table"]), job["ids"].astype(np.intp), output(job)
        # In its default mode, `take` writes to a buffer first.
        yield Peer("take", lambda: table.take(ids, 0, bits(out), "clip"), lambda _: [out])


@offer("tensorflow", "lookup")
def with_tensorflow(job: Job) -> Peers:
    if not is_quantized(job):
        yield Peer("gather", traced(lambda x, ids: tf.gather(x, ids), job["table"], job["ids"]))
