"""Updates in place. The last write wins, a mean counts the old value, and halves add in `f32`."""

from collections.abc import Callable
from typing import Any

from job import Job, Peer, Peers, is_half, offer
from libraries import np, sparse, tf, torch
from libraries.graphs import node, traced
from libraries.pytorch import tensor, tensors

OPERATIONS = ("scatter", "scatter_rows", "scatter_nd")


def must_widen(job: Job) -> bool:
    return is_half(job["source"]) and job.word("reduce") in ("add", "mean")


def slots(job: Job) -> tuple[tuple[int, ...], Callable[[], Any]]:
    """The destination's shape as a list of rows or cells, and a function for each update's one."""
    shape, index = job["destination"].shape, job["index"]
    if job.operation != "scatter_nd":
        return shape, lambda: index
    first, *others = index.T
    depth = index.shape[1]

    def flatten() -> Any:
        flat = first
        for coordinate, length in zip(others, shape[1:depth], strict=True):
            flat = flat * length + coordinate
        return flat

    return (int(np.prod(shape[:depth])), *shape[depth:]), flatten


def is_by_slot(job: Job) -> bool:
    """Whether each update is to a whole row or cell of the first axis, once it is flattened."""
    return job.operation != "scatter" or job["index"].ndim == 1


@offer("torch", *OPERATIONS)
def with_torch(job: Job) -> Peers:
    (source,), reduce = tensors(job, "source"), job.word("reduce")
    axis = job.count("axis") if job.operation == "scatter" else 0
    shape, flatten = slots(job)
    given = tensor(job["index"]).long()

    def index() -> Any:
        return torch.from_numpy(flatten()).long() if job.operation == "scatter_nd" else given

    def scatter(out: Any, values: Any) -> Any:
        at = index()
        at = at if at.dim() == values.dim() else at[:, None].expand_as(values)
        if reduce == "write":
            return out.scatter_(axis, at, values)
        if reduce == "add":
            return out.scatter_add_(axis, at, values)
        return out.scatter_reduce_(axis, at, values, "amax" if reduce == "max" else "mean")

    def by_index(out: Any, values: Any) -> Any:
        if reduce == "add":
            return out.index_add_(0, index(), values)
        return out.index_reduce_(0, index(), values, "amax" if reduce == "max" else "mean")

    def peer(form: str, update: Callable[[Any, Any], Any], widen: bool = False) -> Peer:
        whole = job.copy("destination")
        out = tensor(whole).view(shape)
        if widen:
            return Peer(
                form, lambda: out.copy_(update(out.float(), source.float())), lambda _: [whole]
            )
        return Peer(form, lambda: update(out, source), lambda _: [whole])

    forms = {"scatter": scatter}
    if is_by_slot(job) and reduce != "write":
        forms["index_add_" if reduce == "add" else "index_reduce_"] = by_index
    for form, update in forms.items():
        yield peer(form, update)
        if must_widen(job):
            yield peer(f"{form} in f32", update, widen=True)


@offer("numpy", *OPERATIONS)
def with_numpy(job: Job) -> Peers:
    source, reduce = job["source"], job.word("reduce")
    shape, flatten = slots(job)
    whole = job.copy("destination")
    out = whole.reshape(shape)
    if not is_by_slot(job):
        at = list(np.indices(source.shape, sparse=True))
        at[job.count("axis")] = job["index"]
        if reduce == "write":
            yield Peer("assign", lambda: out.__setitem__(tuple(at), source), lambda _: [whole])
        return
    if reduce == "write":
        yield Peer("assign", lambda: out.__setitem__(flatten(), source), lambda _: [whole])
        return
    # `ufunc.at` is quick only for single cells of NumPy's own types.
    if source[0].size > 1:
        return
    out, source = out.reshape(-1), source.reshape(-1)
    if reduce != "mean" and not is_half(source):
        ufunc = np.add if reduce == "add" else np.maximum
        yield Peer("ufunc.at", lambda: ufunc.at(out, flatten(), source), lambda _: [whole])
    if reduce != "max":
        binned = job.copy("destination")
        cells = binned.reshape(-1)

        def call() -> None:
            at = flatten()
            sums = np.bincount(at, source, len(cells)) + cells
            cells[...] = sums if reduce == "add" else sums / (np.bincount(at, None, len(cells)) + 1)

        yield Peer("bincount", call, lambda _: [binned])


@offer("scipy", "scatter_rows")
def with_scipy(job: Job) -> Peers:
    index, source, out = job["index"], job["source"], job.copy("destination")
    if job.word("reduce") != "add" or is_half(source):
        return
    ones, columns = np.ones(len(index), source.dtype), np.arange(len(index) + 1, dtype=index.dtype)
    matrix = sparse.csc_array((ones, index, columns), (len(out), len(index)))
    yield Peer("CSC product", lambda: np.add(out, matrix @ source, out))


@offer("onnxruntime", "scatter")
def with_onnxruntime(job: Job) -> Peers:
    reduction = {"write": "none", "add": "add", "max": "max"}.get(job.word("reduce"))
    if reduction is None or (is_half(job["source"]) and reduction != "none"):
        return
    # With one array as both input and output, the operator works in place.
    out, axis = job.copy("destination"), job.count("axis")
    inputs = [out, job["index"], job["source"]]
    yield from node(job, "ScatterElements", inputs, [out], axis=axis, reduction=reduction)


@offer("tensorflow", "scatter_rows")
def with_tensorflow(job: Job) -> Peers:
    reduce = job.word("reduce")
    if reduce not in ("add", "max") or must_widen(job):
        return

    def update(out: Any, index: Any, source: Any) -> Any:
        if reduce == "add":
            return out + tf.math.unsorted_segment_sum(source, index, out.shape[0])
        return tf.maximum(out, tf.math.unsorted_segment_max(source, index, out.shape[0]))

    yield Peer("unsorted_segment", traced(update, job["destination"], job["index"], job["source"]))
