"""Top-k, argmax and sorting, along the rows of a matrix."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from job import Job, Peer, Peers, aligned_array, is_half, offer
from libraries import faiss, np, tf, torch
from libraries.graphs import node, traced
from libraries.pytorch import empty, tensors


@offer("torch", "top_k", "argmax", "sort", "argsort")
def with_torch(job: Job) -> Peers:
    (x,), (rows, length) = tensors(job, "x"), job["x"].shape
    if job.operation == "argmax":
        yield Peer("argmax", lambda: torch.argmax(x, 1))
        yield Peer("max", lambda: torch.max(x, 1).indices)
        return
    k = job.count("k") if job.operation == "top_k" else length
    out = empty((rows, k), job["x"].dtype), empty((rows, k), np.int64)
    if job.operation == "top_k":
        yield Peer("topk", lambda: torch.topk(x, k, out=out))
    else:
        yield Peer("sort", lambda: torch.sort(x, out=out)[job.operation == "argsort"])


def by_blocks(job: Job, form: str, fill: Callable[..., object], *outputs: Any) -> Peers:
    """`fill(x, *outputs)` on one thread, and on a share of the rows for each: it frees the GIL."""
    x = job["x"]
    yield Peer(form, lambda: fill(x, *outputs), lambda _: outputs)
    if len(x) >= job.threads > 1:
        first, *others = zip(*(np.array_split(a, job.threads) for a in (x, *outputs)), strict=True)
        pool = ThreadPoolExecutor(len(others))

        def call() -> None:
            running = [pool.submit(fill, *share) for share in others]
            fill(*first)
            for future in running:
                future.result()

        yield Peer(f"{form}, threads", call, lambda _: outputs)


@offer("numpy", "top_k", "argmax", "sort", "argsort")
def with_numpy(job: Job) -> Peers:
    shape, dtype = job["x"].shape, job["x"].dtype

    def wide(x: Any) -> Any:
        """NumPy's vector kernels are for 32 and 64 bits."""
        return x.astype(np.float32) if is_half(x) else x

    def argmax(x: Any, out: Any) -> None:
        wide(x).argmax(1, out)

    def sort(x: Any, out: Any) -> None:
        if is_half(x):
            out[...] = np.sort(wide(x))
        else:
            out[...] = x
            out.sort()

    def argsort(x: Any, out: Any) -> None:
        out[...] = wide(x).argsort()

    def top_k(x: Any, values: Any, indices: Any) -> None:
        x, k = wide(x), values.shape[1]
        best = np.argpartition(x, -k)[:, -k:]
        order = np.take_along_axis(x, best, 1).argsort()[:, ::-1]
        indices[...] = np.take_along_axis(best, order, 1)
        values[...] = np.take_along_axis(x, indices, 1)

    match job.operation:
        case "argmax":
            yield from by_blocks(job, "argmax", argmax, aligned_array(shape[:1], np.intp))
        case "sort":
            yield from by_blocks(job, "sort", sort, aligned_array(shape, dtype))
        case "argsort":
            yield from by_blocks(job, "argsort", argsort, aligned_array(shape, np.intp))
        case _:
            outputs = [aligned_array((shape[0], job.count("k")), t) for t in (dtype, np.intp)]
            yield from by_blocks(job, "argpartition", top_k, *outputs)


@offer("onnxruntime", "top_k", "argmax")
def with_onnxruntime(job: Job) -> Peers:
    x = job["x"]
    if job.operation == "argmax":
        out = aligned_array((len(x),), np.int64)
        yield from node(job, "ArgMax", [x], [out], axis=1, keepdims=0)
    else:
        k = job.count("k")
        outputs = [aligned_array((len(x), k), dtype) for dtype in (x.dtype, np.int64)]
        yield from node(job, "TopK", [x, np.array([k], np.int64)], outputs)


@offer("tensorflow", "top_k")
def with_tensorflow(job: Job) -> Peers:
    yield Peer("top_k", traced(lambda x: tf.math.top_k(x, job.count("k")), job["x"]))


@offer("faiss", "top_k")
def with_faiss(job: Job) -> Peers:
    x, k = job["x"], job.count("k")
    if x.dtype == np.float32:
        yield Peer("kmax", lambda: faiss.kmax(x, k))
