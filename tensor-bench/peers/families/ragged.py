"""Rows of different lengths, whose items are scalars or vectors."""

from collections.abc import Callable
from typing import Any

from job import Job, Peer, Peers, aligned_array, bits, is_half, offer
from libraries import ak, np, pa, pc, pl, tf, torch
from libraries.columns import column, components
from libraries.graphs import traced
from libraries.pytorch import tensors

REARRANGING = ("ragged_gather", "ragged_mask", "ragged_slice", "ragged_concat")


def lowest(dtype: Any) -> Any:
    """What the maximum of an empty row is."""
    return np.iinfo(dtype).min if dtype.kind == "i" else -np.inf


def retyped(job: Job, read: Callable[[Any], list[Any]]) -> Callable[[Any], list[Any]]:
    """Reads rows whose values were moved as `bits`."""

    def typed(result: Any) -> list[Any]:
        values, *splits = read(result)
        return [np.ascontiguousarray(values).view(job["values"].dtype), *splits]

    return typed


@offer("torch", "ragged_reduce", "ragged_softmax", "ragged_pad", "ragged_unpad")
def with_torch(job: Job) -> Peers:
    if job.operation == "ragged_unpad":
        padded, lengths = tensors(job, "padded", "lengths")

        def unpad() -> Any:
            splits = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
            return torch.ops.aten._padded_dense_to_jagged_forward(wide, [splits]), splits

        wide = padded.view(*padded.shape[:2], -1)
        yield Peer("dense_to_jagged", unpad, lambda x: [x[0].view(-1, *padded.shape[2:]), x[1]])
        return
    values, splits = tensors(job, "values", "row_splits")
    if job.operation == "ragged_pad":
        pad, length = torch.ops.aten._jagged_to_padded_dense_forward, job.count("length")
        items, shape = values.view(len(values), -1), (-1, length, *values.shape[1:])
        yield Peer("jagged_to_padded", lambda: pad(items, [splits], [length]).view(shape))
        return
    if not values.is_floating_point():
        return

    def segments(x: Any, reduce: str) -> Any:
        return torch.segment_reduce(x, reduce, offsets=splits, unsafe=True)

    def widened() -> Any:
        return values.float() if is_half(job["values"]) else values

    def softmax() -> Any:
        x, row_of = widened(), torch.repeat_interleave(splits.diff(), output_size=len(values))
        powers = (x - segments(x, "max").index_select(0, row_of)).exp_()
        return powers.div_(segments(powers, "sum").index_select(0, row_of)).to(values.dtype)

    if job.operation == "ragged_softmax":
        yield Peer("segment_reduce", softmax)
        return
    reduce = job.word("reduce")
    yield Peer("segment_reduce", lambda: segments(widened(), reduce).to(values.dtype))
    if values.dim() == 2 and reduce == "max":
        at = torch.repeat_interleave(splits.diff())[:, None].expand_as(values)
        out = values.new_empty((len(splits) - 1, values.shape[1]))
        yield Peer("scatter", lambda: out.fill_(-np.inf).scatter_reduce_(0, at, values, "amax"))
    elif values.dim() == 2:
        every = torch.arange(len(values))

        def pool() -> Any:
            sums = torch.embedding_bag(values, every, splits, False, 0, False, None, True)[0]
            return sums if reduce == "sum" else sums.div_(splits.diff()[:, None])

        yield Peer("embedding_bag", pool)


@offer("numpy", "ragged_reduce", "ragged_softmax", "ragged_pad", "ragged_unpad", "ragged_concat")
def with_numpy(job: Job) -> Peers:
    if job.operation == "ragged_unpad":
        padded, lengths = job["padded"], job["lengths"]
        items, places = bits(padded).reshape(-1, *padded.shape[2:]), np.arange(padded.shape[1])

        def unpad() -> Any:
            kept = items.compress((places < lengths[:, None]).reshape(-1), 0)
            return kept.view(padded.dtype), np.cumulative_sum(lengths, include_initial=True)

        yield Peer("compress", unpad)
        return
    values, splits = job["values"], job["row_splits"]

    def widened() -> Any:
        return values.astype(np.float32) if is_half(values) else values

    def segments(ufunc: Any, x: Any, empty: Any) -> Any:
        filled = splits[:-1] < splits[1:]
        out = np.full((len(filled), *x.shape[1:]), empty, x.dtype)
        out[filled] = ufunc.reduceat(x, splits[:-1][filled], dtype=x.dtype)
        return out

    def reduce() -> Any:
        if job.word("reduce") == "max":
            out = segments(np.maximum, widened(), lowest(values.dtype))
        else:
            out = segments(np.add, widened(), 0)
        if job.word("reduce") == "mean":
            with np.errstate(invalid="ignore"):
                np.divide(out.T, np.diff(splits).astype(out.dtype), out.T)
        return out.astype(values.dtype, copy=False)

    def softmax() -> Any:
        x, lengths = widened(), np.diff(splits)
        powers = x - segments(np.maximum, x, 0).repeat(lengths, 0)
        np.exp(powers, powers)
        powers /= segments(np.add, powers, 0).repeat(lengths, 0)
        return powers.astype(values.dtype, copy=False)

    def pad() -> Any:
        length, lengths = job.count("length"), np.diff(splits)
        out = np.zeros((len(lengths), length, *values.shape[1:]), values.dtype)
        kept = np.arange(len(values)) < (splits[:-1] + length).repeat(lengths)
        bits(out)[np.arange(length) < lengths[:, None]] = bits(values).compress(kept, 0)
        return out

    if job.operation != "ragged_concat":
        forms = {
            "ragged_reduce": Peer("reduceat", reduce),
            "ragged_softmax": Peer("reduceat", softmax),
            "ragged_pad": Peer("masked assignment", pad),
        }
        yield forms[job.operation]
    elif job.count("axis") == 0:
        parts, others = [bits(values), bits(job["other_values"])], job["other_splits"]
        out = aligned_array((sum(map(len, parts)), *values.shape[1:]), values.dtype)

        def concat() -> Any:
            np.concatenate(parts, out=bits(out))
            return out, np.concatenate([splits, others[1:] + splits[-1]])

        yield Peer("concatenate", concat)


@offer("awkward", "ragged_reduce", *REARRANGING)
def with_awkward(job: Job) -> Peers:
    def array(values: Any, splits: Any) -> Any:
        layout = ak.contents.ListOffsetArray(
            ak.index.Index64(splits), ak.contents.NumpyArray(values)
        )
        return ak.Array(layout)

    def parts(rows: Any) -> list[Any]:
        return [ak.to_numpy(rows.layout.content), rows.layout.offsets.data]

    values, splits = job["values"], job["row_splits"]
    if job.operation == "ragged_reduce":
        if not is_half(values):
            numbers, reduce = array(values, splits), getattr(ak, job.word("reduce"))
            yield Peer(
                job.word("reduce"),
                lambda: reduce(numbers, axis=1, mask_identity=False),
                lambda out: [ak.to_numpy(out).astype(values.dtype)],
            )
        return
    rows, read = array(bits(values), splits), retyped(job, parts)
    match job.operation:
        case "ragged_concat":
            both, axis = (
                [rows, array(bits(job["other_values"]), job["other_splits"])],
                job.count("axis"),
            )
            yield Peer("concatenate", lambda: ak.to_packed(ak.concatenate(both, axis)), read)
            return
        case "ragged_gather":
            key = job["rows"]
        case "ragged_slice":
            key = (slice(None), slice(job.count("start"), job.count("stop")))
        case _:
            key = job["mask"] if job.word("of") == "rows" else array(job["mask"], splits)
    yield Peer("to_packed", lambda: ak.to_packed(rows[key]), read)


@offer("pyarrow", *REARRANGING)
def with_pyarrow(job: Job) -> Peers:
    rows, read = column(bits(job["values"]), job["row_splits"]), retyped(job, components)
    if job.operation == "ragged_gather":
        picks = pa.array(job["rows"])
        yield Peer("take", lambda: pc.take(rows, picks, boundscheck=False), read)
    elif job.operation == "ragged_slice":
        start, stop = job.count("start"), job.count("stop")
        yield Peer("list_slice", lambda: pc.list_slice(rows, start, stop), read)
    elif job.operation == "ragged_concat":
        if job.count("axis") == 0:
            both = [rows, column(bits(job["other_values"]), job["other_splits"])]
            yield Peer("concat_arrays", lambda: pa.concat_arrays(both), read)
    elif job.word("of") == "rows":
        marks = pa.array(job["mask"])
        yield Peer("filter", lambda: pc.filter(rows, marks), read)
    else:
        marks, items = pa.array(job["mask"]), rows.values

        def keep() -> Any:
            splits = np.cumulative_sum(job["mask"], include_initial=True)[job["row_splits"]]
            return pa.LargeListArray.from_arrays(splits, pc.filter(items, marks))

        yield Peer("filter", keep, read)


@offer("polars", "ragged_reduce", *REARRANGING)
def with_polars(job: Job) -> Peers:
    values = job["values"]
    rows = pl.from_arrow(column(bits(values), job["row_splits"]))
    read = retyped(job, lambda out: components(out.rechunk().to_arrow()))
    if job.operation == "ragged_reduce":
        if values.ndim == 1 and not is_half(values):
            reduce = job.word("reduce")
            empty = {"sum": 0, "mean": np.nan, "max": lowest(values.dtype)}[reduce]
            yield Peer(
                f"list.{reduce}",
                lambda: getattr(rows.list, reduce)().fill_null(empty),
                lambda out: [out.to_numpy().astype(values.dtype)],
            )
    elif job.operation == "ragged_gather":
        picks = pl.Series(job["rows"], dtype=pl.UInt32)
        yield Peer("gather", lambda: rows.gather(picks), read)
    elif job.operation == "ragged_slice":
        start, stop = job.count("start"), job.count("stop")
        yield Peer("list.slice", lambda: rows.list.slice(start, stop - start), read)
    elif job.operation == "ragged_concat":
        if job.count("axis") == 1:
            others = pl.from_arrow(column(bits(job["other_values"]), job["other_splits"]))
            yield Peer("list.concat", lambda: rows.list.concat(others), read)
    elif job.word("of") == "rows":
        marks = pl.Series(job["mask"])
        yield Peer("filter", lambda: rows.filter(marks), read)


@offer("tensorflow", "ragged_reduce", "ragged_pad", "ragged_gather")
def with_tensorflow(job: Job) -> Peers:
    values = job["values"]
    rows = tf.RaggedTensor.from_row_splits(values, job["row_splits"])
    if job.operation == "ragged_pad":
        shape = [None, job.count("length"), *values.shape[1:]]
        yield Peer("to_tensor", traced(lambda x: x.to_tensor(shape=shape), rows))
    elif job.operation == "ragged_gather":
        call = traced(lambda x, picks: tf.gather(x, picks), rows, job["rows"])
        yield Peer("gather", call, lambda picked: [picked.values, picked.row_splits])
    # It adds halves as halves, and its maximum of an empty row is finite.
    elif not is_half(values) and job.word("reduce") != "max":
        reduce = tf.reduce_sum if job.word("reduce") == "sum" else tf.reduce_mean
        yield Peer("reduce", traced(lambda x: reduce(x, axis=1), rows))
