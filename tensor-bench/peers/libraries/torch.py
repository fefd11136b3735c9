"""PyTorch, eager and without autograd."""

from typing import Any

import torch

from job import Job, Operations, Peer, aligned_array

torch.set_grad_enabled(False)


def tensors(job: Job, *names: str) -> list[Any]:
    return [torch.from_numpy(job[name]) for name in names]


def destination(job: Job) -> Any:
    return torch.from_numpy(job.copy("destination"))


def lookup_into(job: Job) -> list[Peer]:
    table, ids = tensors(job, "table", "ids")
    out = torch.from_numpy(aligned_array((len(ids), table.shape[1]), job["table"].dtype))
    return [Peer("index_select", lambda: torch.index_select(table, 0, ids, out=out))]


def bag(job: Job) -> list[Peer]:
    table, ids, splits = tensors(job, "table", "ids", "row_splits")
    pool = torch.nn.functional.embedding_bag
    return [
        Peer(
            "embedding_bag", lambda: pool(ids, table, splits, mode="sum", include_last_offset=True)
        )
    ]


def bag_int8(job: Job) -> list[Peer]:
    table, ids, splits = tensors(job, "table", "ids", "row_splits")
    pool = torch.ops.quantized.embedding_bag_byte_rowwise_offsets
    return [
        Peer("byte_rowwise_offsets", lambda: pool(table, ids, splits, include_last_offset=True))
    ]


def top_k(job: Job) -> list[Peer]:
    (x,), k = tensors(job, "x"), job.count("k")
    return [Peer("topk", lambda: torch.topk(x, k))]


def scatter(job: Job) -> list[Peer]:
    index, source = tensors(job, "index", "source")
    axis, first, second = job.count("axis"), destination(job), destination(job)
    peers = [Peer("scatter_add_", lambda: first.scatter_add_(axis, index, source))]
    if index.dim() == 1:
        peers.append(Peer("index_add_", lambda: second.index_add_(axis, index, source)))
    return peers


def scatter_rows_add(job: Job) -> list[Peer]:
    index, source = tensors(job, "index", "source")
    expanded, first, second = index[:, None].expand_as(source), destination(job), destination(job)
    return [
        Peer("scatter_add_", lambda: first.scatter_add_(0, expanded, source)),
        Peer("index_add_", lambda: second.index_add_(0, index, source)),
    ]


def scatter_rows_max(job: Job) -> list[Peer]:
    index, source = tensors(job, "index", "source")
    expanded, out = index[:, None].expand_as(source), destination(job)
    return [Peer("scatter_reduce_", lambda: out.scatter_reduce_(0, expanded, source, "amax"))]


def gather_nd(job: Job) -> list[Peer]:
    x, index = tensors(job, "x", "index")
    return [Peer("indexing", lambda: x[index[:, 0], index[:, 1]])]


def ragged_sum(job: Job) -> list[Peer]:
    values, splits = tensors(job, "values", "row_splits")
    return [Peer("segment_reduce", lambda: torch.segment_reduce(values, "sum", offsets=splits))]


def search(job: Job) -> list[Peer]:
    (table, queries), k = tensors(job, "table", "queries"), job.count("k")
    return [Peer("matmul, topk", lambda: torch.topk(queries @ table.T, k))]


def gate(job: Job) -> list[Peer]:
    (x,), k = tensors(job, "x"), job.count("k")

    def call() -> Any:
        values, indices = torch.topk(x, k, sorted=False)
        return torch.zeros_like(x).scatter_(1, indices, values.softmax(1))

    return [Peer("eager", call)]


OPERATIONS: Operations = {
    "lookup_into": lookup_into,
    "bag": bag,
    "bag_f16": bag,
    "bag_int8": bag_int8,
    "top_k": top_k,
    "scatter": scatter,
    "scatter_rows_add": scatter_rows_add,
    "scatter_rows_max": scatter_rows_max,
    "gather_nd": gather_nd,
    "ragged_sum": ragged_sum,
    "search": search,
    "gate": gate,
}
