"""Reading a dense tensor by index or by mask."""

from typing import Any

from job import Job, Peer, Peers, aligned_array, bits, offer
from libraries import np, pa, pc, tf, torch
from libraries.graphs import node, traced
from libraries.pytorch import tensor, tensors

BY_INDEX = ("gather", "gather_elements", "gather_nd")


def output(job: Job) -> Any:
    x, index = job["x"], job["index"]
    if job.operation == "gather_nd":
        return aligned_array((len(index), *x.shape[index.shape[1] :]), x.dtype)
    if job.operation == "gather_elements":
        return aligned_array(index.shape, x.dtype)
    axis = job.count("axis")
    return aligned_array((*x.shape[:axis], len(index), *x.shape[axis + 1 :]), x.dtype)


def masked_rows(job: Job) -> tuple[Any, Any]:
    """`x` and its mask, with the axes that the mask covers as one."""
    x, mask = job["x"], job["mask"]
    return x.reshape(mask.size, *x.shape[mask.ndim :]), mask.reshape(-1)


@offer("torch", *BY_INDEX, "mask", "nonzero")
def with_torch(job: Job) -> Peers:
    (x,) = tensors(job, "x")
    if job.operation == "nonzero":
        yield Peer("nonzero", lambda: torch.nonzero(x))
        return
    if job.operation == "mask":
        rows, mask = map(tensor, masked_rows(job))
        yield Peer("nonzero, index_select", lambda: rows.index_select(0, mask.nonzero().view(-1)))
        if rows.dim() == 1:
            yield Peer("masked_select", lambda: rows.masked_select(mask))
        return
    index, out = tensor(job["index"]).long(), tensor(output(job))
    if job.operation == "gather_nd":
        at = index.unbind(1)
        yield Peer("indexing", lambda: x[at])
        return
    axis = job.count("axis")
    if job.operation == "gather":
        yield Peer("index_select", lambda: torch.index_select(x, axis, index, out=out))
        spread = index.view([-1 if n == axis else 1 for n in range(x.dim())]).expand_as(out)
    else:
        spread = index
    yield Peer("gather", lambda: torch.gather(x, axis, spread, out=out))


@offer("numpy", *BY_INDEX, "mask", "nonzero")
def with_numpy(job: Job) -> Peers:
    x = bits(job["x"])

    def peer(form: str, call: Any) -> Peer:
        return Peer(form, call, lambda result: [result.view(job["x"].dtype)])

    if job.operation == "nonzero":
        yield Peer("argwhere", lambda: np.argwhere(x))
        return
    if job.operation == "mask":
        rows, mask = map(bits, masked_rows(job))
        yield peer("compress", lambda: rows.compress(mask, 0))
        yield peer("indexing", lambda: rows[mask])
        return
    index, out = job["index"].astype(np.intp), bits(output(job))
    if job.operation == "gather_nd":
        at = tuple(index.T)
        yield peer("indexing", lambda: x[at])
    elif job.operation == "gather":
        axis = job.count("axis")
        yield peer("take", lambda: x.take(index, axis, out, "clip"))
    else:
        yield peer("take_along_axis", lambda: np.take_along_axis(x, index, job.count("axis")))


@offer("onnxruntime", *BY_INDEX)
def with_onnxruntime(job: Job) -> Peers:
    x, index, out = job["x"], job["index"], output(job)
    if job.operation == "gather_nd":
        yield from node(job, "GatherND", [x, index.astype(np.int64)], [out])
    else:
        kind = "Gather" if job.operation == "gather" else "GatherElements"
        yield from node(job, kind, [x, index], [out], axis=job.count("axis"))


@offer("tensorflow", "gather", "gather_nd")
def with_tensorflow(job: Job) -> Peers:
    def gather(x: Any, index: Any) -> Any:
        if job.operation == "gather_nd":
            return tf.gather_nd(x, index)
        return tf.gather(x, index, axis=job.count("axis"))

    yield Peer(job.operation, traced(gather, job["x"], job["index"]))


@offer("pyarrow", "mask")
def with_pyarrow(job: Job) -> Peers:
    rows, mask = masked_rows(job)
    if rows.ndim == 1:
        values, marks = pa.array(bits(rows)), pa.array(mask)
        yield Peer(
            "filter",
            lambda: pc.filter(values, marks),
            lambda kept: [kept.to_numpy().view(rows.dtype)],
        )
