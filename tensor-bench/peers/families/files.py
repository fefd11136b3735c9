"""Writing a new file without `fsync`, and reading one from the page cache into memory.

Each library is timed on the workload's format, and reads the file that the format's own library
wrote. No other tool has `.tsr`, so each is timed on its own fastest format instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job import Job, Peer, Peers, bits, is_bfloat, offer
from libraries import np, pa, pj, pl, pq, safetensors
from libraries.columns import column, components

NAME = "values"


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
