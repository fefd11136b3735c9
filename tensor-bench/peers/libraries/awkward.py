"""Awkward Array."""

from typing import Any

import awkward as ak

from job import Job, Operations, Peer


def array(job: Job) -> Any:
    offsets, values = ak.index.Index64(job["row_splits"]), ak.contents.NumpyArray(job["values"])
    return ak.Array(ak.contents.ListOffsetArray(offsets, values))


def components(rows: Any) -> list[Any]:
    return [rows.layout.content.data, rows.layout.offsets.data]


def ragged_sum(job: Job) -> list[Peer]:
    rows = array(job)
    return [Peer("sum", lambda: ak.sum(rows, axis=1))]


def ragged_gather(job: Job) -> list[Peer]:
    rows, picks = array(job), job["rows"]
    return [Peer("to_packed", lambda: ak.to_packed(rows[picks]), components)]


OPERATIONS: Operations = {"ragged_sum": ragged_sum, "ragged_gather": ragged_gather}
