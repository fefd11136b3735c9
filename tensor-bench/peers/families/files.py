"""Writing a new file without `fsync`, and reading one from the page cache into memory.

Each library is timed on the workload's format, and reads the file that the format's own library
wrote. No other tool has `.tsr`, so each is timed on its own fastest format instead.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job import Job, Peer, Peers, bits, is_bfloat, offer
from libraries import Lazy, np, pa, pj, pl, pq, safetensors
from libraries.columns import column, components

NAME = "values"
WINDOW = 100_000

csv = Lazy("pyarrow.csv")
ds = Lazy("pyarrow.dataset")


@dataclass(frozen=True)
class Codec:
    """A library's way with one format. `tensors` turns what `read` returns into arrays."""

    form: str
    write: Callable[[Path], object]
    read: Callable[[Path], Any]
    tensors: Callable[[Any], list[Any]]


def peers(job: Job, codecs: dict[str, Codec], native: str | None = None) -> Peers:
    wanted, folder, values = job.word("format"), Path(job.word("folder")), job["values"]
    codec = codecs.get(native if wanted == "tsr" and native else wanted)
    if codec is None:
        return
    write, read, tensors = codec.write, codec.read, codec.tensors
    own = folder / codec.form.replace(" ", "_")

    def answer(result: Any) -> list[Any]:
        flat, *splits = tensors(result)
        flat = np.ascontiguousarray(flat).view(values.dtype).reshape(-1, *values.shape[1:])
        # A text format has only lists, and those of a dense tensor are equally long.
        return [flat, *splits] if "row_splits" in job.inputs else [flat]

    def save() -> None:
        own.unlink(missing_ok=True)
        write(own)

    if job.operation == "save":
        yield Peer(codec.form, save, lambda _: answer(read(own)))
        return
    path = own if wanted == "tsr" else folder / f"data.{wanted}"
    # The libraries are asked in the order of this file, so the format's own comes first.
    if not path.exists():
        write(path)
    yield Peer(codec.form, lambda: read(path), answer)


def is_records(job: Job) -> bool:
    """Whether the job reads all columns of a click log, and not one tensor."""
    return "order" in job.settings


def checked(values: Any, splits: Any = None) -> list[Any]:
    if splits is None:
        return [values]
    if splits[0] != 0 or splits[-1] != len(values) or (splits[1:] < splits[:-1]).any():
        raise ValueError("the file holds invalid row splits")
    return [values, splits]


def storable(job: Job) -> Any:
    """The values. Only `.tsr` and safetensors have `bf16`, so elsewhere it goes as integers."""
    return bits(job["values"]) if is_bfloat(job["values"]) else job["values"]


@offer("numpy", "save", "load")
def with_numpy(job: Job) -> Peers:
    if is_records(job):
        return
    arrays = {**job.inputs, "values": storable(job)}.values()

    def write(path: Path) -> None:
        with path.open("wb") as file:
            for array in arrays:
                np.save(file, array)

    def read(path: Path) -> list[Any]:
        with path.open("rb") as file:
            return checked(*(np.load(file) for _ in arrays))

    yield from peers(job, {"npy": Codec("npy", write, read, list)}, native="npy")


@offer("safetensors", "save", "load")
def with_safetensors(job: Job) -> Peers:
    if is_records(job):
        return

    def write(path: Path) -> None:
        safetensors.save_file(job.inputs, path)

    def read(path: Path) -> list[Any]:
        arrays = safetensors.load_file(path)
        return checked(arrays["values"], arrays.get("row_splits"))

    yield from peers(job, {"safetensors": Codec("file", write, read, list)}, native="safetensors")


def table_of(job: Job) -> Any:
    return pa.table({NAME: column(storable(job), job.inputs.get("row_splits"))})


@offer("pyarrow", "save", "load")
def with_pyarrow(job: Job) -> Peers:
    if is_records(job):
        yield from records_with_pyarrow(job)
        return
    table = table_of(job)

    def write_ipc(path: Path) -> None:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)

    def read_ipc(path: Path) -> Any:
        """Reads the file into memory and checks its offsets. The format has no checksum."""
        with pa.OSFile(str(path)) as file:
            loaded = pa.ipc.open_file(file).read_all()
        loaded.validate(full=True)
        return loaded

    def write_parquet(path: Path) -> None:
        # A reader gets the file of the defaults. A careful writer knows a dictionary cannot help.
        pq.write_table(table, path, use_dictionary=job.operation == "load")

    def read_json(path: Path) -> Any:
        schema = pa.schema({NAME: pa.list_(pa.from_numpy_dtype(job["values"].dtype))})
        return pj.read_json(path, parse_options=pj.ParseOptions(explicit_schema=schema))

    def write_json(path: Path) -> None:
        pl.from_arrow(table).write_ndjson(path)

    def tensors(loaded: Any) -> list[Any]:
        return components(loaded.column(0))

    codecs = {
        "arrow": Codec("IPC", write_ipc, read_ipc, tensors),
        "parquet": Codec(
            "Parquet", write_parquet, lambda path: pq.ParquetFile(path).read(), tensors
        ),
    }
    if job.operation == "load":
        codecs["jsonl"] = Codec("read_json", write_json, read_json, tensors)
    yield from peers(job, codecs, native="arrow")


@offer("polars", "save", "load")
def with_polars(job: Job) -> Peers:
    if is_records(job):
        yield from records_with_polars(job)
    if job.word("format") not in ("arrow", "parquet", "jsonl"):
        return
    frame = pl.from_arrow(table_of(job))
    lists = {NAME: pl.List(frame.schema[NAME].inner)}

    def tensors(loaded: Any) -> list[Any]:
        return components(loaded.to_series().rechunk().to_arrow())

    codecs = {
        "parquet": Codec(
            "snappy Parquet",
            lambda path: frame.write_parquet(path, compression="snappy", statistics=False),
            pl.read_parquet,
            tensors,
        ),
        "jsonl": Codec(
            "ndjson", frame.write_ndjson, lambda path: pl.read_ndjson(path, schema=lists), tensors
        ),
        # Given a path it would map the file, and read nothing.
        "arrow": Codec(
            "ipc", frame.write_ipc, lambda path: pl.read_ipc(path.read_bytes()), tensors
        ),
    }
    yield from peers(job, codecs)


def click_log(job: Job) -> Path:
    """The log that `records.rs` describes, as pyarrow writes Parquet and polars CSV."""
    path = Path(job.word("folder")) / f"data.{job.word('format')}"
    if path.exists():
        return path
    rows = job.count("rows")
    columns = {"row": pa.array(np.arange(rows))}
    for n, (counts, scores) in enumerate(zip(job["counts"], job["scores"], strict=True)):
        digits = np.frombuffer(job["keys"][n].astype(">i4").tobytes().hex().encode(), "S8")
        columns[f"count{n}"] = pa.array(counts, mask=counts < 0)
        columns[f"score{n}"] = pa.array(scores)
        columns[f"key{n}"] = pa.array(digits).cast(pa.string())
    table = pa.table(columns)
    if job.word("format") == "csv":
        pl.from_arrow(table).write_csv(path)
    elif job.word("format") == "columns":
        pq.write_table(table, path)
    else:
        path.mkdir()
        for part in range(parts := job.count("parts")):
            start, end = rows * part // parts, rows * (part + 1) // parts
            pq.write_table(table[start:end], path / f"part-{part:05}.parquet")
    return path


def in_row_order(job: Job, tables: Iterable[Any]) -> list[Any]:
    table = pa.concat_tables(tables).sort_by("row")

    def stacked(sort: str, numbers: Callable[[Any], Any]) -> Any:
        return np.stack([numbers(table[f"{sort}{n}"]) for n in range(job.count("each"))])

    def keys(digits: Any) -> Any:
        return np.frombuffer(bytes.fromhex("".join(digits.to_pylist())), ">i4").astype(np.int32)

    return [stacked("count", np.asarray), stacked("score", np.asarray), stacked("key", keys)]


def batches_of(job: Job, table: Any, take: Callable[[Any, Any], Any]) -> list[Any]:
    """Neither library shuffles as it reads, so each shuffles the windows of a whole table."""
    rows, size = len(table), job.count("batch")
    if job.word("order") == "whole":
        return [table]
    if job.word("order") == "shuffled":
        dice = np.random.default_rng(1)
        windows = range(0, rows, WINDOW)
        order = [start + dice.permutation(min(WINDOW, rows - start)) for start in windows]
        table = take(table, np.concatenate(order))
    return [table.slice(start, size) for start in range(0, rows, size)]


def types_of(job: Job, count: Any, score: Any, key: Any) -> dict[str, Any]:
    """Told the types, a library need not find them."""
    sorts = {"count": count, "score": score, "key": key}
    own = {f"{sort}{n}": kind for n in range(job.count("each")) for sort, kind in sorts.items()}
    return {"row": count, **own}


def streamed(job: Job, batches: Callable[[], Iterable[Any]], table: Callable[[Any], Any]) -> Peers:
    """A library's own batches, each dropped before the next."""
    if job.word("order") == "batches":
        yield Peer(
            "batches",
            lambda: deque(batches(), maxlen=0),
            lambda _: in_row_order(job, map(table, batches())),
        )


def records_with_pyarrow(job: Job) -> Peers:
    path, types = click_log(job), types_of(job, pa.int64(), pa.float32(), pa.string())
    options = csv.ConvertOptions(column_types=types)
    readers: dict[str, Callable[[], Any]] = {
        "csv": lambda: csv.read_csv(path, convert_options=options),
        "columns": lambda: pq.ParquetFile(path).read(),
        "folder": lambda: ds.dataset(path).to_table(),
    }

    def filled(table: Any) -> Any:
        columns = [own.fill_null(0) if own.null_count else own for own in table.columns]
        return pa.table(columns, table.column_names)

    def read() -> list[Any]:
        return batches_of(job, filled(readers[job.word("format")]()), pa.Table.take)

    def stream() -> Iterable[Any]:
        form = ds.CsvFileFormat(convert_options=options) if path.suffix == ".csv" else "parquet"
        return map(filled, ds.dataset(path, format=form).to_batches(batch_size=job.count("batch")))

    yield Peer("table", read, lambda batches: in_row_order(job, batches))
    yield from streamed(job, stream, lambda table: table)


def records_with_polars(job: Job) -> Peers:
    path, types = click_log(job), types_of(job, pl.Int64, pl.Float32, pl.String)
    filled = pl.col([name for name in types if name.startswith("count")]).fill_null(0)
    is_csv, to_arrow = path.suffix == ".csv", pl.DataFrame.to_arrow

    def read() -> list[Any]:
        frame = pl.read_csv(path, schema=types) if is_csv else pl.read_parquet(path)
        return batches_of(job, frame.with_columns(filled), lambda own, at: own[at])

    def stream() -> Any:
        scan = pl.scan_csv(path, schema=types) if is_csv else pl.scan_parquet(path)
        return scan.with_columns(filled).collect_batches(chunk_size=job.count("batch"))

    yield Peer("frame", read, lambda batches: in_row_order(job, map(to_arrow, batches)))
    yield from streamed(job, stream, to_arrow)
