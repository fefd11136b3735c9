"""From keys to ids, and the work on text that comes before. Strings are bytes and their splits."""

from typing import Any

from job import Job, Peer, Peers, offer
from libraries import Lazy, np, pa, pc, pl, tf, torch
from libraries.graphs import traced
from libraries.pytorch import empty, tensors

pd = Lazy("pandas")

TEXT = ("split", "join", "lowercase", "substring", "string_lengths")
NUMBERS = ("parse_numbers", "format_numbers")


def arrow(job: Job, name: str = "key") -> Any:
    """The `keys` or the `others`, or the numbers `x`, without a copy."""
    if "x" in job.inputs:
        return pa.array(job["x"])
    if f"{name}_splits" not in job.inputs:
        return pa.array(job[f"{name}s"])
    splits, text = job[f"{name}_splits"], job[f"{name}s"]
    return pa.LargeStringArray.from_buffers(len(splits) - 1, *map(pa.py_buffer, (splits, text)))


def words(job: Job) -> Any:
    """The same, in rows if there are any."""
    flat, splits = arrow(job), job.inputs.get("row_splits")
    return flat if splits is None else pa.LargeListArray.from_arrays(splits, flat)


def parts(array: Any) -> list[Any]:
    """Numbers; or the bytes of strings and their splits, and then any splits of their rows."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_primitive(array.type):
        return [array.to_numpy()]
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        return [*parts(array.flatten()), array.offsets.to_numpy()]
    _, offsets, text = array.cast(pa.large_binary()).buffers()
    splits = np.frombuffer(offsets, np.int64, len(array) + 1)
    return [np.frombuffer(text, np.uint8, splits[-1]), splits]


def separator(job: Job) -> str:
    return "," if job.settings.get("on") == "comma" else " "


@offer("pyarrow", "unique", "vocabulary_lookup", *TEXT, *NUMBERS)
def with_pyarrow(job: Job) -> Peers:
    x = words(job)

    def unique() -> Any:
        coded = x.dictionary_encode()
        inverse = coded.indices.to_numpy()
        return coded.dictionary, inverse, np.bincount(inverse)

    match job.operation:
        case "unique":
            yield Peer("dictionary_encode", unique, lambda found: [*parts(found[0]), *found[1:]])
        case "vocabulary_lookup":
            known = pc.SetLookupOptions(arrow(job, "other"))
            yield Peer("index_in", lambda: pc.index_in(x, options=known).fill_null(-1), parts)
        case "split":
            yield Peer("split_pattern", lambda: pc.split_pattern(x, separator(job)), parts)
            if job.word("on") == "whitespace":
                yield Peer("ascii_split_whitespace", lambda: pc.ascii_split_whitespace(x), parts)
        case "join":
            space = pa.scalar(" ", pa.large_string())
            yield Peer("binary_join", lambda: pc.binary_join(x, space), parts)
        case "lowercase":
            yield Peer("ascii_lower", lambda: pc.ascii_lower(x), parts)
        case "substring":
            stop = job.count("length")
            yield Peer("slice", lambda: pc.utf8_slice_codeunits(x, 0, stop), parts)
        case "string_lengths":
            yield Peer("utf8_length", lambda: pc.utf8_length(x), parts)
        case _:
            target = pa.float32() if job.operation == "parse_numbers" else pa.large_string()
            yield Peer("cast", lambda: x.cast(target), parts)


@offer("polars", "unique", "vocabulary_lookup", *TEXT, *NUMBERS)
def with_polars(job: Job) -> Peers:
    x = pl.from_arrow(words(job))

    def read(*columns: Any) -> list[Any]:
        return [part for column in columns for part in parts(column.to_arrow())]

    def unique() -> Any:
        values = x.unique(maintain_order=True)
        inverse = x.replace_strict(values, pl.int_range(len(values), eager=True))
        return values, inverse, inverse.unique_counts()

    match job.operation:
        case "unique":
            yield Peer("replace_strict", unique, lambda found: read(*found))
        case "vocabulary_lookup":
            known = pl.from_arrow(arrow(job, "other"))
            ids = pl.int_range(len(known), eager=True)
            yield Peer("replace_strict", lambda: x.replace_strict(known, ids, default=-1), read)
            if job.word("key") == "str":
                enum = pl.Enum(known)
                yield Peer(
                    "Enum",
                    lambda: x.cast(enum, strict=False).to_physical(),
                    lambda codes: read(codes.cast(pl.Int64).fill_null(-1)),
                )
        case "split":
            yield Peer("split", lambda: x.str.split(separator(job)), read)
        case "join":
            yield Peer("join", lambda: x.list.join(" "), read)
        case "lowercase":
            yield Peer("to_lowercase", lambda: x.str.to_lowercase(), read)
        case "substring":
            length = job.count("length")
            yield Peer("slice", lambda: x.str.slice(0, length), read)
        case "string_lengths":
            yield Peer("len_chars", lambda: x.str.len_chars(), read)
        case _:
            target = pl.Float32 if job.operation == "parse_numbers" else pl.String
            yield Peer("cast", lambda: x.cast(target), read)


@offer("pandas", "unique", "vocabulary_lookup")
def with_pandas(job: Job) -> Peers:
    """Its own hash tables, over Python's strings. Its Arrow strings would call pyarrow."""

    def index(name: str) -> Any:
        keys = arrow(job, name).to_numpy(zero_copy_only=False)
        return pd.Index(keys, dtype=keys.dtype)

    x = index("key")

    def unique() -> Any:
        inverse, values = pd.factorize(x.values)
        return values, inverse, np.bincount(inverse)

    if job.operation == "unique":
        yield Peer("factorize", unique, lambda found: [*parts(pa.array(found[0])), *found[1:]])
    else:
        known = index("other")
        yield Peer("get_indexer", lambda: known.get_indexer(x))


def from_tensorflow(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [part for tensor in result for part in from_tensorflow(tensor)]
    if isinstance(result, tf.RaggedTensor):
        return from_tensorflow([result.values, result.row_splits])
    return parts(pa.array(result.numpy()))


@offer("tensorflow", "unique", "vocabulary_lookup", "hash_bucket", "hashed_cross", "ngrams", *TEXT)
def with_tensorflow(job: Job) -> Peers:
    def constant(name: str) -> Any:
        return tf.constant(arrow(job, name).to_numpy(zero_copy_only=False))

    def peer(form: str, function: Any, *arguments: Any) -> Peer:
        return Peer(form, traced(function, *arguments), from_tensorflow)

    x, text = constant("key"), tf.strings
    if "row_splits" in job.inputs:
        x = tf.RaggedTensor.from_row_splits(x, job["row_splits"])

    def hashed(x: Any) -> Any:
        strings = x if x.dtype == tf.string else text.as_string(x)
        return text.to_hash_bucket_fast(strings, job.count("buckets"))

    def crossed(*features: Any) -> Any:
        return tf.ragged.cross_hashed(features, job.count("buckets")).values

    match job.operation:
        case "unique":
            yield peer("unique_with_counts", lambda x: tuple(tf.unique_with_counts(x)), x)
        case "vocabulary_lookup":
            known = constant("other")
            pairs = tf.lookup.KeyValueTensorInitializer(known, tf.range(len(known), dtype=tf.int64))
            table = tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)
            yield peer("StaticHashTable", lambda x: table.lookup(x), x)
        case "hash_bucket":
            yield peer("to_hash_bucket_fast", hashed, x)
        case "hashed_cross":
            yield peer("cross_hashed", crossed, x[:, None], constant("other")[:, None])
        case "split":
            yield peer("split", lambda x: text.split(x, separator(job)), x)
        case "join":
            yield peer("reduce_join", lambda x: text.reduce_join(x, 1, separator=" "), x)
        case "ngrams":
            yield peer("ngrams", lambda x: text.ngrams(x, 2), x)
        case "lowercase":
            yield peer("lower", lambda x: text.lower(x), x)
        case "substring":
            yield peer("substr", lambda x: text.substr(x, 0, job.count("length"), "UTF8_CHAR"), x)
        case _:
            yield peer("length", lambda x: text.length(x, "UTF8_CHAR"), x)


@offer("numpy", "bucketize", "bincount")
def with_numpy(job: Job) -> Peers:
    if job.operation == "bucketize":
        yield Peer("searchsorted", lambda: np.searchsorted(job["boundaries"], job["x"]))
    else:
        ids = job["x"].astype(np.intp)
        yield Peer("bincount", lambda: np.bincount(ids))


@offer("torch", "bucketize", "bincount")
def with_torch(job: Job) -> Peers:
    (x,) = tensors(job, "x")
    if job.operation == "bucketize":
        (boundaries,), out = tensors(job, "boundaries"), empty(x.shape, np.int64)
        yield Peer("bucketize", lambda: torch.bucketize(x, boundaries, out=out))
    else:
        yield Peer("bincount", lambda: torch.bincount(x))
