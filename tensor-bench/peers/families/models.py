"""Graph attention, expert layers and late interaction."""

from itertools import pairwise
from typing import Any

from job import Job, Peer, Peers, is_half, offer
from libraries import maxsim, np, pl, sparse, torch
from libraries.pytorch import empty, tensor, tensors


def wide(x: Any) -> Any:
    """A tensor in the type that sums of it are accurate in."""
    return x.float() if x.element_size() == 2 else x


def spread(job: Job) -> Any:
    """The id of each element of `x`."""
    return tensor(job["ids"]).long()[:, None].expand(job["x"].shape)


@offer("torch", "segment_softmax")
def softmax_with_torch(job: Job) -> Peers:
    x, index, ids = tensor(job["x"]), spread(job), tensor(job["ids"])
    shape = (job.count("rows"), job.count("width"))

    def call() -> Any:
        values = wide(x)
        most = values.new_full(shape, -np.inf).scatter_reduce_(0, index, values, "amax")
        powers = (values - most.index_select(0, ids)).exp_()
        sums = values.new_zeros(shape).scatter_add_(0, index, powers)
        return powers.div_(sums.index_select(0, ids)).to(x.dtype)

    yield Peer("scatter_reduce_, scatter_add_", call)


@offer("numpy", "segment_softmax")
def softmax_with_numpy(job: Job) -> Peers:
    if job.count("width") > 1 or is_half(job["x"]):
        return
    x, ids, rows = job["x"][:, 0], job["ids"].astype(np.intp), job.count("rows")

    def call() -> Any:
        most = np.full(rows, -np.inf, x.dtype)
        np.maximum.at(most, ids, x)
        powers = np.exp(x - most.take(ids))
        powers /= np.bincount(ids, powers, rows).astype(x.dtype).take(ids)
        return powers[:, None]

    yield Peer("maximum.at, bincount", call)


@offer("polars", "segment_softmax")
def softmax_with_polars(job: Job) -> Peers:
    if job.count("width") > 1 or is_half(job["x"]):
        return
    frame = pl.DataFrame({"x": job["x"][:, 0], "id": job["ids"]}).lazy()
    x = pl.col("x")
    query = frame.with_columns((x - x.max().over("id")).exp()).select(x / x.sum().over("id"))
    yield Peer("over", query.collect, lambda result: [result.to_numpy()])


@offer("torch", "scatter_argmax")
def argmax_with_torch(job: Job) -> Peers:
    x, index, ids = tensor(job["x"]), spread(job), tensor(job["ids"])
    shape, edges = (job.count("rows"), job.count("width")), torch.arange(len(x))[:, None]

    def call() -> Any:
        most = x.new_full(shape, -np.inf).scatter_reduce_(0, index, x, "amax")
        winners = torch.where(x == most.index_select(0, ids), edges, len(x))
        return index.new_full(shape, -1).scatter_reduce_(
            0, index, winners, "amin", include_self=False
        )

    yield Peer("scatter_reduce_ twice", call)


@offer("torch", "bag_heads")
def heads_with_torch(job: Job) -> Peers:
    table, ids, weights = tensors(job, "x", "ids", "weights")
    splits, heads = tensor(job["row_splits"]).to(ids.dtype), job.count("heads")

    def call() -> Any:
        each, by_head = weights.T.contiguous(), table.transpose(0, 1).contiguous()
        pooled = [
            torch.embedding_bag(by_head[head], ids, splits, False, 0, False, each[head], True)[0]
            for head in range(heads)
        ]
        return torch.stack(pooled, 1)

    yield Peer("embedding_bag for each head", call)


@offer("scipy", "bag_heads")
def heads_with_scipy(job: Job) -> Peers:
    table, ids, weights = job["x"], job["ids"], job["weights"]
    if is_half(table):
        return
    # Head h of a node is row `node * heads + h` of one matrix, whose pattern is made beforehand.
    rows, heads, width = table.shape
    nodes = np.repeat(np.arange(rows), np.diff(job["row_splits"]))
    pattern = [(x[:, None] * heads + np.arange(heads)).ravel() for x in (nodes, ids)]
    matrix = sparse.coo_array((weights.ravel(), pattern), (rows * heads, rows * heads))
    yield Peer("COO product", lambda: (matrix @ table.reshape(-1, width)).reshape(table.shape))


def groups(job: Job) -> list[tuple[int, slice]]:
    ends = pairwise(job["row_splits"].tolist())
    return [(group, slice(start, end)) for group, (start, end) in enumerate(ends) if start < end]


@offer("torch", "grouped_matmul")
def experts_with_torch(job: Job) -> Peers:
    x, weights = tensors(job, "x", "weights")
    out = empty((len(x), job.count("width")), job["x"].dtype)
    parts = [(x[rows], weights[group], out[rows]) for group, rows in groups(job)]

    def direct() -> Any:
        for a, b, product in parts:
            torch.mm(a, b, out=product)
        return out

    def widened() -> Any:
        for a, b, product in parts:
            product.copy_(a.float() @ b.float())
        return out

    yield Peer("mm for each group", direct)
    if is_half(job["x"]):
        yield Peer("mm for each group, as f32", widened)


@offer("numpy", "grouped_matmul")
def experts_with_numpy(job: Job) -> Peers:
    x, weights = job["x"], job["weights"]
    if is_half(x):
        return
    out = np.empty((len(x), job.count("width")), x.dtype)
    parts = [(x[rows], weights[group], out[rows]) for group, rows in groups(job)]

    def call() -> Any:
        for a, b, product in parts:
            np.dot(a, b, product)
        return out

    yield Peer("dot for each group", call)


def best(job: Job, scores: Any) -> Any:
    """A NumPy matrix of scores as the operation's result."""
    if job.operation == "max_sim_search":
        k = job.count("k")
        scores = -np.sort(np.partition(-scores, k - 1, 1)[:, :k], 1)
    return scores.astype(job["x"].dtype, copy=False)


def blocks(job: Job) -> list[tuple[slice, Any]]:
    """Runs of documents whose products stay in the cache, each as its tokens and their splits."""
    splits, tokens = job["row_splits"], job.count("queries") * job.count("tokens")
    cuts = np.searchsorted(splits, np.arange(0, splits[-1], max((1 << 20) // tokens, 1024)))
    cuts = np.unique(np.append(cuts, len(splits) - 1))
    return [(slice(splits[a], splits[b]), splits[a : b + 1] - splits[a]) for a, b in pairwise(cuts)]


@offer("torch", "max_sim", "max_sim_search")
def max_sim_with_torch(job: Job) -> Peers:
    x, queries = tensors(job, "x", "queries")
    parts = [(x[rows], tensor(splits)) for rows, splits in blocks(job)]

    def call() -> Any:
        tokens = wide(queries).flatten(0, 1).T
        maxima = [
            torch.segment_reduce(wide(part) @ tokens, "max", offsets=splits, unsafe=True)
            for part, splits in parts
        ]
        return best(job, torch.cat(maxima).unflatten(1, queries.shape[:2]).sum(2).T.numpy())

    yield Peer("mm, segment_reduce", call)


@offer("numpy", "max_sim", "max_sim_search")
def max_sim_with_numpy(job: Job) -> Peers:
    if is_half(job["x"]):
        return
    queries, parts = job["queries"], [(job["x"][rows].T, splits) for rows, splits in blocks(job)]
    tokens = queries.reshape(-1, queries.shape[2])

    def call() -> Any:
        maxima = [np.maximum.reduceat(tokens @ part, splits[:-1], 1) for part, splits in parts]
        return best(job, np.concatenate(maxima, 1).reshape(*queries.shape[:2], -1).sum(1))

    yield Peer("matmul, maximum.reduceat", call)


@offer("maxsim_cpu", "max_sim", "max_sim_search")
def max_sim_with_maxsim(job: Job) -> Peers:
    """It takes only `f32`, so halves are converted beforehand."""
    if job["x"].dtype == np.float64:
        return
    queries = job["queries"].astype(np.float32)
    documents = np.split(job["x"].astype(np.float32), job["row_splits"][1:-1])

    def call() -> Any:
        scores = [maxsim.maxsim_scores_variable(query, documents) for query in queries]
        return best(job, np.stack(scores))

    yield Peer("maxsim_scores_variable", call)
