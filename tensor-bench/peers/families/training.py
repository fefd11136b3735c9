"""Optimizer steps, gradients of bags, many tables, int4 rows, and the loss.

The input `table` holds all tables one after another, and so do the bags. A step is given the
gradient of the pooled rows, so only the way back is timed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from families.lookup import is_quantized
from job import Job, Peer, Peers, offer
from libraries import np, sparse, tf, torch
from libraries.graphs import traced
from libraries.pytorch import tensor, tensors


@dataclass(frozen=True)
class Part:
    """One table, with its bags and its columns of the upstream gradient."""

    table: Any
    ids: Any
    splits: Any
    upstream: Any


def parts(job: Job, tables: Any) -> list[Part]:
    rows, bags, width = (job.count(name) for name in ("rows", "bags", "width"))
    ids, splits, upstream = tensors(job, "ids", "row_splits", "upstream")

    def part(n: int) -> Part:
        own = splits[n * bags : (n + 1) * bags + 1]
        return Part(
            tensor(tables[n * rows : (n + 1) * rows]),
            ids[own[0] : own[-1]],
            (own - own[0]).to(ids.dtype),
            upstream[:, n * width : (n + 1) * width],
        )

    return [part(n) for n in range(job.count("tables"))]


def is_mean(job: Job) -> bool:
    return job.word("combiner") == "mean"


def lengths(part: Part) -> Any:
    return part.splits.diff().clamp_(min=1)[:, None]


def pool(job: Job, part: Part, table: Any) -> Any:
    """The pooled rows, which have a sparse gradient if `table` asks for one."""
    if not is_quantized(job):
        mode = int(is_mean(job))
        return torch.embedding_bag(table, part.ids, part.splits, False, mode, True, None, True)[0]
    bits = "4bit" if job.operation == "int4_bag" else "byte"
    packed = getattr(torch.ops.quantized, f"embedding_bag_{bits}_rowwise_offsets")
    sums = packed(table, part.ids, part.splits, include_last_offset=True)
    return sums.div_(lengths(part)) if is_mean(job) else sums


@offer("torch", "bags", "int4_bag")
def pool_with_torch(job: Job) -> Peers:
    each = parts(job, job["table"])
    if len(each) == 1:
        yield Peer("4bit_rowwise_offsets", lambda: pool(job, each[0], each[0].table))
        return
    # Halves would be rounded again after they are pooled, and ours are not.
    pairs = [(part, part.table if is_quantized(job) else part.table.float()) for part in each]
    yield Peer("cat", lambda: torch.cat([pool(job, *pair) for pair in pairs], 1))


def summed(job: Job, part: Part) -> tuple[Any, Any]:
    """The distinct ids and their gradients, as a bag of upstream rows for each."""
    upstream = part.upstream / lengths(part) if is_mean(job) else part.upstream.contiguous()
    ids, order = part.ids.sort(stable=True)
    distinct, counts = ids.unique_consecutive(return_counts=True)
    bags = torch.repeat_interleave(part.splits.diff()).long()[order]
    return distinct.long(), torch.embedding_bag(upstream, bags, counts.cumsum(0) - counts)[0]


def by_hand(job: Job, part: Part) -> Callable[[], None]:
    """A step with state in `f32`, which `torch.optim` has neither for halves nor by rows."""
    name, rate, eps = job.word("optimizer"), float(job.word("rate")), float(job.word("eps"))
    rows, width = part.table.shape
    squares = torch.zeros(0 if name == "sgd" else rows, 1 if name == "rowwise_adagrad" else width)
    means, steps = torch.zeros(rows if name == "adam" else 0, width), [0]

    def step() -> None:
        (ids, g), size = summed(job, part), rate
        if name == "adam":
            steps[0] += 1
            size *= (1 - 0.999 ** steps[0]) ** 0.5 / (1 - 0.9 ** steps[0])
            squares[ids] = v = squares.index_select(0, ids).lerp_(g * g, 0.001)
            means[ids] = g = means.index_select(0, ids).lerp_(g, 0.1)
        elif name != "sgd":
            more = g * g if name == "adagrad" else (g * g).mean(1, keepdim=True)
            squares[ids] = v = more.add_(squares.index_select(0, ids))
        g = g if name == "sgd" else g.div_(v.sqrt_().add_(eps))
        if part.table.dtype == torch.float32:
            part.table.index_add_(0, ids, g.mul_(-size))
        else:
            part.table[ids] = (
                g.mul_(-size).add_(part.table.index_select(0, ids)).to(part.table.dtype)
            )

    return step


@offer("torch", "step", "steps")
def step_with_torch(job: Job) -> Peers:
    tables = job.copy("table")
    steps = [by_hand(job, part) for part in parts(job, tables)]
    yield Peer("by hand", lambda: [step() for step in steps], lambda _: [tables])

    name, rate, eps = job.word("optimizer"), float(job.word("rate")), float(job.word("eps"))
    if name == "rowwise_adagrad" or tables.dtype != np.float32:
        return
    others = job.copy("table")
    each = parts(job, others)
    leaves = [part.table.requires_grad_() for part in each]
    pooled = torch.cat([pool(job, part, part.table) for part in each], 1)
    kind = {"sgd": "SGD", "adagrad": "Adagrad", "adam": "SparseAdam"}[name]
    optimizer = getattr(torch.optim, kind)(leaves, rate, **({} if name == "sgd" else {"eps": eps}))
    upstream = tensor(job["upstream"])

    def call() -> None:
        optimizer.zero_grad()
        pooled.backward(upstream, retain_graph=True)
        optimizer.step()

    yield Peer(f"optim.{kind}", call, lambda _: [others])


@offer("torch", "gradient")
def gradient_with_torch(job: Job) -> Peers:
    (part,) = parts(job, job["table"])
    yield Peer("by hand", lambda: summed(job, part))
    pooled = pool(job, part, part.table.requires_grad_())

    def call() -> Any:
        (gradient,) = torch.autograd.grad(pooled, part.table, part.upstream, retain_graph=True)
        return gradient.coalesce()

    yield Peer("autograd", call, lambda rows: [rows.indices()[0], rows.values()])


@offer("scipy", "gradient")
def gradient_with_scipy(job: Job) -> Peers:
    ids, upstream = job["ids"], job["upstream"]
    splits = job["row_splits"].astype(ids.dtype)

    def call() -> Any:
        distinct, inverse = np.unique(ids, return_inverse=True)
        counts = np.diff(splits)
        factors = np.repeat(1 / np.maximum(counts, 1) if is_mean(job) else counts**0, counts)
        shape = (len(distinct), len(upstream))
        matrix = sparse.csc_array((factors.astype(np.float32), inverse, splits), shape)
        return distinct, matrix @ upstream

    yield Peer("CSC product", call)


@offer("torch", "cross_entropy")
def loss_with_torch(job: Job) -> Peers:
    logits, labels = tensors(job, "logits", "labels")
    leaf, rows = logits.detach().requires_grad_(), torch.arange(len(labels))

    def from_sigmoid() -> Any:
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)
        return loss.reshape(1), logits.sigmoid().sub_(labels).mul_(1 / len(labels))

    def with_autograd() -> Any:
        loss = torch.nn.functional.cross_entropy(leaf, labels)
        return loss.detach().reshape(1), torch.autograd.grad(loss, leaf)[0]

    def from_softmax() -> Any:
        gradient = logits.softmax(1)
        own = gradient[rows, labels]
        gradient[rows, labels] = own - 1
        return -own.log_().mean().reshape(1), gradient.mul_(1 / len(labels))

    if logits.ndim == 1:
        yield Peer("binary_cross_entropy_with_logits", from_sigmoid)
    else:
        yield Peer("cross_entropy", with_autograd)
        yield Peer("softmax", from_softmax)


@offer("tensorflow", "cross_entropy")
def loss_with_tensorflow(job: Job) -> Peers:
    def call(logits: Any, labels: Any) -> Any:
        fused = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits
        losses, gradient = fused(features=logits, labels=labels)
        return tf.reduce_mean(losses, keepdims=True), gradient / len(job["labels"])

    def from_sigmoid(logits: Any, labels: Any) -> Any:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
        gradient = (tf.sigmoid(logits) - labels) / len(job["labels"])
        return tf.reduce_mean(losses, keepdims=True), gradient

    inputs = job["logits"], job["labels"]
    if job["logits"].ndim == 1:
        yield Peer("sigmoid_cross_entropy_with_logits", traced(from_sigmoid, *inputs))
    else:
        yield Peer("SparseSoftmaxCrossEntropyWithLogits", traced(call, *inputs))
