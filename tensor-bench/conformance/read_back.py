"""Checks that NumPy, pyarrow and safetensors read what `tensorfile` writes.

Usage: read_back.py PATH_OF_TENSORFILE
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.ipc
import pyarrow.parquet
import safetensors.numpy

# The element type's NumPy name, and the rows as nested lists.
Contents = tuple[str, Any]

DTYPES = {"i8": "int8", "u32": "uint32", "i64": "int64", "f16": "float16", "f64": "float64"}
RAGGED: list[Any] = [[[1, 2], [], [3]], [[[1], []], [], [[2, 3]]]]
DENSE = np.arange(6).reshape(2, 3)
RECORDS = [
    {"label": True, "score": 0.5, "text": "na\u00efve\n", "words": ["a", ""], "ids": [4, 1]},
    {"label": False, "score": -1.0, "text": "", "words": [], "ids": []},
]


def from_members(members: Any) -> Contents:
    rows = members["values"].tolist()
    for name in sorted((name for name in members if name != "values"), reverse=True):
        rows = [rows[start:end] for start, end in itertools.pairwise(members[name])]
    return members["values"].dtype.name, rows


def from_table(table: Any) -> Contents:
    table.validate(full=True)
    leaf = table.column(0).combine_chunks()
    while hasattr(leaf, "values"):
        leaf = leaf.values
    return leaf.to_numpy().dtype.name, table.column(0).to_pylist()


TABLES: dict[str, Callable[[Path], Any]] = {
    "arrow": lambda path: pyarrow.ipc.open_file(path).read_all(),
    "arrows": lambda path: pyarrow.ipc.open_stream(path).read_all(),
    "parquet": pyarrow.parquet.read_table,
}
READERS: dict[str, Callable[[Path], Contents]] = {
    "npy": lambda path: from_members({"values": np.load(path)}),
    "npz": lambda path: from_members(np.load(path)),
    "safetensors": lambda path: from_members(safetensors.numpy.load_file(path)),
    "arrow": lambda path: from_table(TABLES["arrow"](path)),
    "arrows": lambda path: from_table(TABLES["arrows"](path)),
    "parquet": lambda path: from_table(TABLES["parquet"](path)),
}


def check_records(tensorfile: str, folder: Path) -> int:
    """Several columns at once, strings among them."""
    source = folder / "records.jsonl"
    source.write_text("\n".join(map(json.dumps, RECORDS)))
    for extension, read in TABLES.items():
        out = source.with_suffix(f".{extension}")
        subprocess.run([tensorfile, "convert", source, out, "--all"], check=True)
        table = read(out)
        table.validate(full=True)
        if table.to_pylist() != RECORDS:
            sys.exit(f"{out.name} holds {table.to_pylist()}, not {RECORDS}")
    return len(TABLES)


def main(tensorfile: str, folder: Path) -> None:
    sources = {folder / f"ragged{number}.json": rows for number, rows in enumerate(RAGGED)}
    for source, rows in sources.items():
        source.write_text(json.dumps(rows))
    dense = folder / "dense.npy"
    np.save(dense, DENSE)
    sources[dense] = DENSE.tolist()

    count = check_records(tensorfile, folder)
    for source, extension, dtype in itertools.product(sources, READERS, DTYPES):
        if extension == "npy" and source != dense:
            continue
        out = folder / f"{source.stem}-{dtype}.{extension}"
        subprocess.run([tensorfile, "convert", source, out, "--dtype", dtype], check=True)
        found, expected = READERS[extension](out), (DTYPES[dtype], sources[source])
        if found != expected:
            sys.exit(f"{out.name} holds {found}, not {expected}")
        count += 1
    print(f"{count} files were read back")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
