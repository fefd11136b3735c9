"""What a library is asked to do, and the ways it offers to do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

CACHE_LINE = 64


@dataclass(frozen=True)
class Job:
    """One workload's inputs, by the names that `src/workloads/catalogue.rs` gives them."""

    inputs: dict[str, Any]
    threads: int
    folder: Path

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name]

    def count(self, name: str) -> int:
        """An input that is a single integer, such as k."""
        return int(self.inputs[name])

    def copy(self, name: str) -> Any:
        """A copy of an input, for a peer that works in place."""
        copy = aligned_array(self[name].shape, self[name].dtype)
        copy[...] = self[name]
        return copy


def as_tensors(result: Any) -> Sequence[Any]:
    """A result that is already one tensor, or several."""
    return result if isinstance(result, tuple | list) else [result]


@dataclass(frozen=True)
class Peer:
    """One way to do a job. `call` is timed. `read` turns its result into tensors, and is not."""

    form: str
    call: Callable[[], Any]
    read: Callable[[Any], Sequence[Any]] = as_tensors


Operations = dict[str, Callable[[Job], list[Peer]]]


def aligned_array(shape: Sequence[int], dtype: Any) -> Any:
    """An array that starts on a cache line, as ours do. NumPy asks for huge pages by itself."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.empty(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)
