"""Along the rows of a batch, dense or ragged, and from sequences to batches.

Dense rows come as flat items under even splits too.
"""

from bisect import bisect_right
from typing import Any

from job import Job, Peer, Peers, bits, is_half, offer
from libraries import np, pl, torch
from libraries.columns import column, components
from libraries.pytorch import empty, tensor, tensors


def is_dense(job: Job) -> bool:
    return job.settings.get("layout") == "dense"


def dense(job: Job, x: Any) -> Any:
    return x.reshape(job.count("rows"), job.count("mean"), *x.shape[1:])


def row_of_each(job: Job) -> Any:
    return np.repeat(np.arange(job.count("rows")), np.diff(job["row_splits"]))


@offer("torch", "where")
def where_with_torch(job: Job) -> Peers:
    mask, x, y = tensors(job, "mask", "x", "y")
    out = empty(x.shape, job["x"].dtype)
    yield Peer("where", lambda: torch.where(mask, x, y, out=out))


@offer("numpy", "where")
def where_with_numpy(job: Job) -> Peers:
    mask, x, y = job["mask"], bits(job["x"]), bits(job["y"])
    yield Peer("where", lambda: np.where(mask, x, y).view(job["x"].dtype))


@offer("polars", "where")
def where_with_polars(job: Job) -> Peers:
    mask, x, y = (pl.Series(bits(job[name])) for name in ("mask", "x", "y"))
    yield Peer(
        "zip_with", lambda: x.zip_with(mask, y), lambda out: [out.to_numpy().view(job["x"].dtype)]
    )


@offer("numpy", "any")
def any_with_numpy(job: Job) -> Peers:
    x, splits = job["x"], job["row_splits"]
    if is_dense(job):
        yield Peer("any", lambda: dense(job, x).any(1))
        return
    padded, filled = np.append(x, False), np.diff(splits) > 0
    yield Peer("reduceat", lambda: np.logical_or.reduceat(padded, splits[:-1]) & filled)


@offer("torch", "any")
def any_with_torch(job: Job) -> Peers:
    if is_dense(job):
        x = dense(job, tensor(job["x"]))
        yield Peer("any", lambda: x.any(1))
        yield Peer("amax", lambda: x.view(torch.uint8).amax(1).view(torch.bool))


@offer("polars", "any")
def any_with_polars(job: Job) -> Peers:
    rows = pl.from_arrow(column(job["x"], job["row_splits"]))
    yield Peer("list.any", lambda: rows.list.any(), lambda out: [out.to_numpy()])


@offer("torch", "logsumexp")
def logsumexp_with_torch(job: Job) -> Peers:
    x, splits, rows = *tensors(job, "x", "row_splits"), tensor(row_of_each(job))

    def wide() -> Any:
        return x.float() if is_half(job["x"]) else x

    def segments() -> Any:
        values = wide()
        most = torch.segment_reduce(values, "max", offsets=splits, unsafe=True)
        powers = (values - most.index_select(0, rows)).exp_()
        sums = torch.segment_reduce(powers, "sum", offsets=splits, unsafe=True)
        return sums.log_().add_(most).to(x.dtype)

    if not is_dense(job):
        yield Peer("segment_reduce", segments)
        return
    yield Peer("logsumexp", lambda: dense(job, x).logsumexp(1))
    if is_half(job["x"]):
        yield Peer("logsumexp, as f32", lambda: dense(job, wide()).logsumexp(1).to(x.dtype))


@offer("torch", "cumsum")
def cumsum_with_torch(job: Job) -> Peers:
    x, out = tensor(job["x"]), empty(job["x"].shape, job["x"].dtype)
    if is_dense(job):
        rows, sums = dense(job, x), dense(job, out)
        yield Peer("cumsum", lambda: torch.cumsum(rows, 1, out=sums), lambda _: [out])
        return
    starts = tensor(job["row_splits"][row_of_each(job)])

    def call() -> Any:
        sums = torch.cat([x.new_zeros(1, *x.shape[1:]), x]).cumsum(0, dtype=torch.float64)
        return out.copy_(sums[1:] - sums.index_select(0, starts))

    yield Peer("cumsum, less each row's start", call)


@offer("numpy", "cumsum")
def cumsum_with_numpy(job: Job) -> Peers:
    if is_dense(job) and not is_half(job["x"]):
        rows, out = dense(job, job["x"]), job.copy("x")
        yield Peer("cumsum", lambda: np.cumsum(rows, 1, out=dense(job, out)), lambda _: [out])


@offer("polars", "cumsum")
def cumsum_with_polars(job: Job) -> Peers:
    if job["x"].ndim == 1 and not is_half(job["x"]):
        rows, sums = pl.from_arrow(column(job["x"], job["row_splits"])), pl.element().cum_sum()
        yield Peer("list.eval", lambda: rows.list.eval(sums), values_of)


def values_of(rows: Any) -> list[Any]:
    return components(rows.to_arrow())[:1]


@offer("numpy", "gather_within")
def within_with_numpy(job: Job) -> Peers:
    x, splits, positions = job["x"], job["row_splits"], job["positions"]
    yield Peer("repeat, take", lambda: x.take(np.repeat(splits[:-1], np.diff(splits)) + positions))


@offer("polars", "gather_within")
def within_with_polars(job: Job) -> Peers:
    x, splits = job["x"], job["row_splits"]
    rows, positions = (pl.from_arrow(column(y, splits)) for y in (bits(x), job["positions"]))
    yield Peer(
        "list.gather",
        lambda: rows.list.gather(positions),
        lambda out: [values_of(out)[0].view(x.dtype)],
    )


@offer("numpy", "pack")
def pack_with_numpy(job: Job) -> Peers:
    x, splits, length = job["x"], job["row_splits"], job.count("length")

    def row_starts(ends: Any) -> Any:
        if job.word("packing") == "split":
            return np.append(np.arange(0, len(x), length), len(x))
        starts, listed = [0], ends.tolist()
        while starts[-1] < len(x):
            starts.append(listed[bisect_right(listed, starts[-1] + length) - 1])
        return np.array(starts)

    def call() -> Any:
        ends = splits[np.append(True, splits[1:] > splits[:-1])]
        starts, lengths = row_starts(ends), np.diff(ends)
        used, sequences = np.diff(starts), np.repeat(np.arange(len(lengths)), lengths)
        segments = sequences - np.repeat(sequences[starts[:-1]] - 1, used)
        positions = np.arange(len(x)) - np.repeat(ends[:-1], lengths)
        filled, outputs = np.arange(length) < used[:, None], []
        for flat in (x, segments, positions):
            outputs.append(np.zeros(filled.shape, flat.dtype))
            outputs[-1][filled] = flat
        return outputs

    yield Peer("repeat, mask", call)


@offer("numpy", "batch_by_length")
def batches_with_numpy(job: Job) -> Peers:
    lengths, budget = job["x"], job.count("length")

    def call() -> Any:
        # Keys of 16 bits get a radix sort.
        order = lengths.astype(np.min_scalar_type(lengths.max())).argsort(kind="stable")
        ordered = lengths[order]
        # The earliest start of a batch that can hold each row.
        reach = np.arange(1, len(order) + 1) - np.where(
            ordered > 0, budget // np.maximum(ordered, 1), len(order)
        )
        splits, listed = [0], np.maximum.accumulate(reach).tolist()
        while splits[-1] < len(order):
            splits.append(bisect_right(listed, splits[-1]))
        return order, np.array(splits)

    yield Peer("argsort, bisect", call)


def window_starts(job: Job) -> tuple[Any, Any]:
    splits, length, step = job["row_splits"], job.count("length"), job.count("step")
    counts = np.maximum((np.diff(splits) - length) // step + 1, 0)
    ends = np.append(0, counts.cumsum())
    return np.repeat(splits[:-1] - ends[:-1] * step, counts) + np.arange(ends[-1]) * step, ends


@offer("numpy", "windows")
def windows_with_numpy(job: Job) -> Peers:
    every = np.lib.stride_tricks.sliding_window_view(job["x"], job.count("length"))

    def call() -> Any:
        starts, ends = window_starts(job)
        return every[starts], ends

    yield Peer("sliding_window_view", call)


@offer("torch", "windows")
def windows_with_torch(job: Job) -> Peers:
    every = tensor(job["x"]).unfold(0, job.count("length"), 1)

    def call() -> Any:
        starts, ends = window_starts(job)
        return every[tensor(starts)], ends

    yield Peer("unfold", call)
