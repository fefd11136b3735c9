"""Exact search. Like an index, a peer may hold its table widened, normalised or with its norms."""

from typing import Any

from families.lookup import dequantized
from job import Job, Peer, Peers, is_bfloat, is_half, offer
from libraries import faiss, nk, np, torch

# Scores are made for this many pairs at a time, so that they stay in cache.
PAIRS = 1 << 21


def floats(job: Job) -> Any:
    """The table as `f32`, with rows of length 1 for cosines."""
    table = dequantized(job).astype(np.float32, copy=False)
    return unit(table) if job.word("metric") == "cosine" else table


def unit(rows: Any) -> Any:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def prepared_queries(job: Job) -> Any:
    return unit(job["queries"]) if job.word("metric") == "cosine" else job["queries"]


@offer("faiss", "search", "search_among")
def with_faiss(job: Job) -> Peers:
    table, k, is_l2 = floats(job), job.count("k"), job.word("metric") == "l2"
    metric, width = faiss.METRIC_L2 if is_l2 else faiss.METRIC_INNER_PRODUCT, table.shape[1]
    if job.operation == "search_among":
        ids = job["candidates"].astype(np.int64)
        scores, best = np.empty((len(ids), k), np.float32), np.empty((len(ids), k), np.int64)
        knn = faiss.knn_L2sqr_by_idx if is_l2 else faiss.knn_inner_products_by_idx

        def among() -> Any:
            queries, ptr = prepared_queries(job), faiss.swig_ptr
            sizes = width, len(ids), len(table), ids.shape[1], k
            knn(ptr(queries), ptr(table), ptr(ids), *sizes, ptr(scores), ptr(best), ids.shape[1])
            return scores, best

        yield Peer("knn_by_idx", among)
        return

    flat = faiss.IndexFlat(width, metric)
    flat.add(table)

    def search(index: Any, blas: bool = False) -> Any:
        default = faiss.cvar.distance_compute_blas_threshold
        faiss.cvar.distance_compute_blas_threshold = 0 if blas else default
        hits = index.search(prepared_queries(job), k)
        faiss.cvar.distance_compute_blas_threshold = default
        return hits

    yield Peer("IndexFlat", lambda: search(flat))
    yield Peer("IndexFlat, BLAS", lambda: search(flat, blas=True))
    # Rows of length 1 would be rounded again.
    if is_half(job["table"]) and job.word("metric") != "cosine":
        types = faiss.ScalarQuantizer
        kind = types.QT_bf16 if is_bfloat(job["table"]) else types.QT_fp16
        halves = faiss.IndexScalarQuantizer(width, kind, metric)
        halves.add(table)
        yield Peer("IndexScalarQuantizer", lambda: search(halves))


@offer("torch", "search", "search_among")
def with_torch(job: Job) -> Peers:
    table, k, is_l2 = torch.from_numpy(floats(job)), job.count("k"), job.word("metric") == "l2"
    squares = table.square().sum(1) if is_l2 else None
    ids = torch.from_numpy(job["candidates"]).long() if "candidates" in job.inputs else None

    def among_all(queries: Any, block: slice) -> Any:
        if squares is None:
            return torch.topk(queries @ table.T, k)
        return torch.topk(torch.addmm(squares, queries, table.T, alpha=-2), k, largest=False)

    def among_own(queries: Any, block: slice) -> Any:
        assert ids is not None
        rows = torch.nn.functional.embedding(ids[block], table)
        scores = torch.bmm(rows, queries[:, :, None])[:, :, 0]
        if squares is not None:
            scores = torch.add(squares[ids[block]], scores, alpha=-2)
        best, places = torch.topk(scores, k, largest=not is_l2)
        return best, ids[block].gather(1, places)

    if ids is None:
        rank, step = among_all, max(64, PAIRS // len(table))
    else:
        rank, step = among_own, max(1, PAIRS // (ids.shape[1] * table.shape[1]))

    def call() -> Any:
        queries = torch.from_numpy(prepared_queries(job))
        blocks = (slice(first, first + step) for first in range(0, len(queries), step))
        hits = [rank(queries[block], block) for block in blocks]
        scores, best = hits[0] if len(hits) == 1 else map(torch.cat, zip(*hits, strict=True))
        return scores.add_(queries.square().sum(1, keepdim=True)) if is_l2 else scores, best

    yield Peer("matmul, topk", call)


def best_of(scores: Any, k: int, smallest: bool) -> Any:
    keys = scores if smallest else -scores
    ids = keys.argmin(1)[:, None] if k == 1 else np.argpartition(keys, k - 1)[:, :k]
    ids = np.take_along_axis(ids, np.take_along_axis(keys, ids, 1).argsort(), 1)
    return np.take_along_axis(scores, ids, 1), ids


def few_scores(job: Job) -> bool:
    """Whether all the scores at once take little memory."""
    return len(job["queries"]) * len(job["table"]) <= 16 * PAIRS


@offer("numpy", "search")
def with_numpy(job: Job) -> Peers:
    if not few_scores(job):
        return
    table, k, is_l2 = floats(job), job.count("k"), job.word("metric") == "l2"
    squares = np.einsum("ij,ij->i", table, table)

    def call() -> Any:
        queries = prepared_queries(job)
        if not is_l2:
            return best_of(queries @ table.T, k, smallest=False)
        scores = (-2 * queries) @ table.T
        scores, ids = best_of(np.add(scores, squares, scores), k, smallest=True)
        return scores + np.einsum("ij,ij->i", queries, queries)[:, None], ids

    yield Peer("matmul, argpartition", call)


@offer("numkong", "search")
def with_numkong(job: Job) -> Peers:
    """It scores halves as they are. Its int8 kernels would need queries rounded to int8."""
    if not few_scores(job):
        return
    table, k, metric = dequantized(job), job.count("k"), job.word("metric")
    name = {"inner_product": "dot", "cosine": "angular", "l2": "sqeuclidean"}[metric]
    queries = job["queries"].astype(table.dtype)
    options: dict[str, Any] = {"threads": job.threads}
    if is_bfloat(table):
        table, queries = table.view(np.uint16), queries.view(np.uint16)
        options["dtype"] = "bf16"
    out = np.empty((len(queries), len(table)), np.float32)

    def call() -> Any:
        nk.cdist(queries, table, name, out=out, **options)
        scores, ids = best_of(out, k, smallest=metric != "inner_product")
        return 1 - scores if metric == "cosine" else scores, ids

    yield Peer("cdist", call)
