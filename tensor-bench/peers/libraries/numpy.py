"""NumPy."""

from pathlib import Path
from typing import Any

import numpy as np

from job import Job, Operations, Peer


def top_k(job: Job) -> list[Peer]:
    x, k = job["x"], job.count("k")

    def call() -> Any:
        indices = np.argpartition(x, -k)[:, -k:]
        values = np.take_along_axis(x, indices, 1)
        order = np.argsort(-values)
        return np.take_along_axis(values, order, 1), np.take_along_axis(indices, order, 1)

    return [Peer("argpartition", call)]


def scatter(job: Job) -> list[Peer]:
    out, source = job.copy("destination"), job["source"]
    coordinates = list(np.indices(source.shape, sparse=True))
    coordinates[job.count("axis")] = job["index"]
    return [Peer("add.at", lambda: np.add.at(out, tuple(coordinates), source), lambda _: [out])]


def write(job: Job) -> Path:
    path = job.folder / "rows.npz"
    path.unlink(missing_ok=True)
    np.savez(path, values=job["values"], row_splits=job["row_splits"])
    return path


def read(path: Path) -> list[Any]:
    with np.load(path) as archive:
        values, splits = archive["values"], archive["row_splits"]
    if splits[0] != 0 or splits[-1] != len(values) or (splits[1:] < splits[:-1]).any():
        raise ValueError(f"{path} holds invalid row splits")
    return [values, splits]


def ragged_save(job: Job) -> list[Peer]:
    return [Peer("npz", lambda: write(job), read)]


def ragged_load(job: Job) -> list[Peer]:
    path = write(job)
    return [Peer("npz", lambda: read(path))]


OPERATIONS: Operations = {
    "top_k": top_k,
    "scatter": scatter,
    "ragged_save": ragged_save,
    "ragged_load": ragged_load,
}
