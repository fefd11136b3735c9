"""FBGEMM's table-batched embedding bags, for the training family.

Its wheel is built for an older PyTorch, so the two are installed in a folder of their own.
"""

import importlib
from typing import Any

from job import Job, Peer, Peers, offer
from libraries import FBGEMM, np, torch
from libraries.pytorch import tensors

OPTIMIZERS = {
    "sgd": "EXACT_SGD",
    "adagrad": "EXACT_ADAGRAD",
    "rowwise_adagrad": "EXACT_ROWWISE_ADAGRAD",
}
TYPES = {"f32": "FP32", "f16": "FP16", "int4": "INT4"}


def module(name: str) -> Any:
    return importlib.import_module(f"fbgemm_gpu.{name}")


def serve(job: Job, kind: Any, mode: Any) -> Peers:
    inference = module("split_table_batched_embeddings_ops_inference")
    tables, rows, width = (job.count(name) for name in ("tables", "rows", "width"))
    layer = inference.IntNBitTableBatchedEmbeddingBagsCodegen(
        [("", rows, width, kind, inference.EmbeddingLocation.HOST)] * tables,
        device="cpu",
        pooling_mode=mode,
        output_dtype=inference.SparseType.FP32,
    )
    layer.initialize_weights()
    stored = torch.from_numpy(job["table"].view(np.uint8)).chunk(tables)
    for (codes, trailer), own in zip(layer.split_embedding_weights(), stored, strict=True):
        codes.copy_(own[:, : codes.shape[1]])
        if trailer is not None:
            trailer.copy_(own[:, codes.shape[1] :])
    ids, splits = (x.int() for x in tensors(job, "ids", "row_splits"))
    yield Peer("IntNBitTableBatchedEmbeddingBags", lambda: layer(ids, splits))


def train(job: Job, kind: Any, mode: Any) -> Peers:
    training = module("split_table_batched_embeddings_ops_training")
    tables, rows, width = (job.count(name) for name in ("tables", "rows", "width"))
    optimizer = OPTIMIZERS[job.settings.get("optimizer", "sgd")]
    layer = training.SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, width, training.EmbeddingLocation.HOST, training.ComputeDevice.CPU)] * tables,
        weights_precision=kind,
        optimizer=getattr(training.OptimType, optimizer),
        learning_rate=float(job.settings.get("rate", 0)),
        eps=float(job.settings.get("eps", 0)),
        pooling_mode=mode,
    )
    given, ids, splits, upstream = tensors(job, "table", "ids", "row_splits", "upstream")
    for table, own in zip(layer.split_embedding_weights(), given.chunk(tables), strict=True):
        table.copy_(own)
    ids = ids.long()
    if job.operation == "bags":
        yield Peer("SplitTableBatchedEmbeddingBags", torch.no_grad()(lambda: layer(ids, splits)))
        return
    pooled = layer(ids, splits)
    yield Peer(
        "SplitTableBatchedEmbeddingBags",
        lambda: pooled.backward(upstream, retain_graph=True),
        lambda _: [torch.cat(layer.split_embedding_weights())],
    )


def with_fbgemm(job: Job) -> Peers:
    """It has no `bf16` tables, no Adam on a CPU and no int8 rows with an `f32` scale."""
    multiple = 8 if job.operation == "int4_bag" else 4
    if job.word("type") not in TYPES or job.count("width") % multiple:
        return
    kind = getattr(module("split_embedding_configs").SparseType, TYPES[job.word("type")])
    modes = module("split_table_batched_embeddings_ops_common").PoolingMode
    mode = getattr(modes, job.word("combiner").upper())
    if job.operation in ("bags", "int4_bag"):
        yield from serve(job, kind, mode)
    if job.operation != "int4_bag" and job.settings.get("optimizer") != "adam":
        yield from train(job, kind, mode)


if FBGEMM.is_dir():
    offer("fbgemm_gpu", "step", "steps", "bags", "int4_bag")(with_fbgemm)
