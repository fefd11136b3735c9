"""Softmax, norms, reductions, broadcast arithmetic, transposes, casts and matrix products."""

from typing import Any

from job import Job, Peer, Peers, aligned_array, bits, is_half, offer
from libraries import DTYPES, np, tf, torch
from libraries.graphs import element_type, node, traced
from libraries.pytorch import tensor, tensors

OPERATIONS = ("softmax", "normalize", "reduce", "binary", "transpose", "cast", "matmul")


def output(job: Job) -> Any:
    shape, dtype = list(job["x"].shape), job["x"].dtype
    match job.operation:
        case "reduce":
            del shape[job.count("axis")]
        case "transpose":
            shape = [shape[axis] for axis in job.counts("axes")]
        case "cast":
            dtype = DTYPES[job.word("to")]
        case "matmul":
            shape[-1] = job["y"].shape[-1]
    return aligned_array(shape, dtype)


@offer("torch", *OPERATIONS)
def with_torch(job: Job) -> Peers:
    (x,), out = tensors(job, "x"), tensor(output(job))
    axis = int(job.settings.get("axis", -1))
    match job.operation:
        case "softmax":
            yield Peer("softmax", lambda: torch.softmax(x, axis, out=out))
        case "normalize":
            yield Peer("normalize", lambda: torch.nn.functional.normalize(x, dim=axis, out=out))
        case "reduce":
            reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[job.word("reduce")]
            yield Peer(job.word("reduce"), lambda: reduce(x, axis, out=out))
        case "binary":
            function, y = getattr(torch, job.word("function")), tensor(job["y"])
            yield Peer(job.word("function"), lambda: function(x, y, out=out))
        case "transpose":
            permuted = x.permute(job.counts("axes"))
            yield Peer("copy_", lambda: out.copy_(permuted))
        case "cast":
            yield Peer("copy_", lambda: out.copy_(x))
        case _ if is_half(job["x"]):
            y = tensor(job["y"])
            yield Peer("matmul in f32", lambda: out.copy_(x.float() @ y.float()))
            # Without instructions for halves, their own product takes a hundred times as long.
            if torch.cpu._is_avx512_bf16_supported():
                yield Peer("matmul", lambda: torch.matmul(x, y, out=out))
        case _:
            y = tensor(job["y"])
            yield Peer("matmul", lambda: torch.matmul(x, y, out=out))


@offer("numpy", *OPERATIONS)
def with_numpy(job: Job) -> Peers:
    x, y, out = job["x"], job.inputs.get("y"), output(job)
    axis = int(job.settings.get("axis", -1))

    def softmax() -> Any:
        np.exp(np.subtract(x, x.max(axis, keepdims=True), out), out)
        return np.divide(out, out.sum(axis, keepdims=True), out)

    def normalize() -> Any:
        lines = np.moveaxis(x, axis, -1)
        norms = np.sqrt(np.einsum("...i,...i->...", lines, lines))
        return np.multiply(x, np.expand_dims(1 / norms, axis), out)

    match job.operation:
        case "transpose":
            permuted = bits(x).transpose(job.counts("axes"))
            yield Peer("copyto", lambda: np.copyto(bits(out), permuted), lambda _: [out])
        case "cast":
            yield Peer("copyto", lambda: np.copyto(out, x, "unsafe"), lambda _: [out])
        case _ if is_half(x):
            # NumPy computes with halves an element at a time.
            return
        case "softmax":
            yield Peer("exp", softmax)
        case "normalize":
            yield Peer("einsum", normalize)
        case "reduce":
            reduce = getattr(x, job.word("reduce"))
            yield Peer(job.word("reduce"), lambda: reduce(axis, out=out))
        case "binary":
            function = getattr(np, job.word("function"))
            yield Peer(job.word("function"), lambda: function(x, y, out))
        case _:
            # One matrix on the right makes it one product.
            flat = job["y"].ndim == 2
            rows, products = (a.reshape(-1, a.shape[-1]) if flat else a for a in (x, out))
            yield Peer("matmul", lambda: np.matmul(rows, y, products), lambda _: [out])


@offer("onnxruntime", *OPERATIONS)
def with_onnxruntime(job: Job) -> Peers:
    x, out = job["x"], output(job)
    match job.operation:
        case "softmax":
            yield from node(job, "Softmax", [x], [out], axis=job.count("axis"))
        case "normalize":
            yield from node(job, "LpNormalization", [x], [out], axis=job.count("axis"))
        case "reduce":
            kind, axes = f"Reduce{job.word('reduce').title()}", np.array(job.counts("axis"))
            yield from node(job, kind, [x, axes], [out], keepdims=0)
        case "binary":
            yield from node(job, job.word("function")[:3].title(), [x, job["y"]], [out])
        case "transpose":
            yield from node(job, "Transpose", [x], [out], perm=job.counts("axes"))
        case "cast":
            yield from node(job, "Cast", [x], [out], to=element_type(out))
        case _:
            yield from node(job, "MatMul", [x, job["y"]], [out])


@offer("tensorflow", "softmax", "reduce", "transpose")
def with_tensorflow(job: Job) -> Peers:
    def compute(x: Any) -> Any:
        if job.operation == "transpose":
            return tf.transpose(x, job.counts("axes"))
        if job.operation == "softmax":
            return tf.nn.softmax(x, job.count("axis"))
        return getattr(tf, f"reduce_{job.word('reduce')}")(x, job.count("axis"))

    # It adds halves as halves.
    if job.operation == "transpose" or not is_half(job["x"]):
        yield Peer(job.operation, traced(compute, job["x"]))
