"""Bags of a table's rows."""

from typing import Any

from families.lookup import dequantized, is_quantized
from job import Job, Peer, Peers, is_half, offer
from libraries import np, sparse, tf, torch
from libraries.graphs import traced
from libraries.pytorch import tensor, tensors


def factors(job: Job) -> Any:
    """A function that gives what each bag's sum is multiplied by. It is part of the timed call."""
    splits, weights, combiner = job["row_splits"], job.inputs.get("weights"), job.word("combiner")

    def compute() -> Any:
        if weights is None:
            totals = (splits[1:] - splits[:-1]).astype(np.float64)
        else:
            wide = weights.astype(np.float64)
            terms = np.append(wide * wide if combiner == "sqrtn" else wide, 0.0)
            totals = np.add.reduceat(terms, splits[:-1])
        # An empty bag's sum is zero, so any finite factor will do for it.
        totals = np.maximum(totals, 0.25)
        return (1 / (np.sqrt(totals) if combiner == "sqrtn" else totals))[:, None]

    return compute


@offer("torch", "bag")
def with_torch(job: Job) -> Peers:
    table, ids = tensors(job, "table", "ids")
    splits, combiner = tensor(job["row_splits"]).to(ids.dtype), job.word("combiner")
    weights = tensor(job["weights"]) if "weights" in job.inputs else None
    modes, compute = {"sum": 0, "mean": 1, "max": 2}, factors(job)

    def scaled(sums: Any) -> Any:
        wide = torch.float64 if sums.dtype == torch.float64 else torch.float32
        return sums.mul_(torch.from_numpy(compute()).to(wide))

    if is_quantized(job) and combiner != "max":
        packed = torch.ops.quantized.embedding_bag_byte_rowwise_offsets

        def sum_rows() -> Any:
            return packed(table, ids, splits, per_sample_weights=weights, include_last_offset=True)

        yield Peer(
            "byte_rowwise_offsets", sum_rows if combiner == "sum" else lambda: scaled(sum_rows())
        )
        return
    floats = tensor(dequantized(job))

    def pool(mode: str) -> Any:
        return torch.embedding_bag(floats, ids, splits, False, modes[mode], False, weights, True)[0]

    if combiner in ("sum", "max") or (combiner == "mean" and weights is None):
        yield Peer("embedding_bag", lambda: pool(combiner))
    if combiner in ("mean", "sqrtn"):
        yield Peer("embedding_bag, mul_", lambda: scaled(pool("sum")))


@offer("scipy", "bag")
def with_scipy(job: Job) -> Peers:
    table, ids, combiner = job["table"], job["ids"], job.word("combiner")
    if combiner == "max" or is_quantized(job) or is_half(table):
        return
    weights = job.inputs.get("weights", np.ones(len(ids), table.dtype))
    splits, compute = job["row_splits"].astype(ids.dtype), factors(job)
    matrix = sparse.csr_array((weights, ids, splits), (len(splits) - 1, len(table)))

    def call() -> Any:
        sums = matrix @ table
        return sums if combiner == "sum" else np.multiply(sums, compute().astype(sums.dtype), sums)

    yield Peer("CSR product", call)


@offer("tensorflow", "bag")
def with_tensorflow(job: Job) -> Peers:
    combiner, lengths = job.word("combiner"), np.diff(job["row_splits"])
    if combiner == "max" or is_quantized(job) or "weights" in job.inputs:
        return
    name = {"sum": "segment_sum", "mean": "segment_mean", "sqrtn": "segment_sqrt_n"}[combiner]
    bag_of_id = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)

    def pool(table: Any, ids: Any, bags: Any) -> Any:
        return getattr(tf.sparse, name)(table, ids, bags, num_segments=len(lengths))

    yield Peer(f"sparse.{name}", traced(pool, job["table"], job["ids"], bag_of_id))
