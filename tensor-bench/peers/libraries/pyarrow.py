"""Arrow, with a ragged tensor as a `LargeList` column."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from job import Job, Operations, Peer


def column(job: Job) -> Any:
    return pa.LargeListArray.from_arrays(job["row_splits"], job["values"])


def components(rows: Any) -> list[Any]:
    return [rows.values.to_numpy(), rows.offsets.to_numpy()]


def write(rows: Any, folder: Path) -> Path:
    path = folder / "rows.arrow"
    path.unlink(missing_ok=True)
    batch = pa.record_batch([rows], names=["rows"])
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)
    return path


def read(path: Path) -> Any:
    """Reads the file into memory and checks its offsets. The format has no checksum."""
    with pa.OSFile(str(path)) as file:
        rows = pa.ipc.open_file(file).get_batch(0).column(0)
    rows.validate(full=True)
    return rows


def ragged_gather(job: Job) -> list[Peer]:
    rows, picks = column(job), pa.array(job["rows"])
    return [Peer("take", lambda: rows.take(picks), components)]


def ragged_save(job: Job) -> list[Peer]:
    rows = column(job)
    return [Peer("IPC", lambda: write(rows, job.folder), lambda path: components(read(path)))]


def ragged_load(job: Job) -> list[Peer]:
    path = write(column(job), job.folder)
    return [Peer("IPC", lambda: read(path), components)]


OPERATIONS: Operations = {
    "ragged_gather": ragged_gather,
    "ragged_save": ragged_save,
    "ragged_load": ragged_load,
}
