"""What a library is asked to do, and the ways it offers to do it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from libraries import np

CACHE_LINE = 64


@dataclass(frozen=True)
class Job:
    """One workload: its operation, and its settings and inputs by the names that Rust gives."""

    operation: str
    settings: dict[str, str]
    inputs: dict[str, Any]
    threads: int

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name]

    def word(self, name: str) -> str:
        return self.settings[name]

    def count(self, name: str) -> int:
        return int(self.settings[name])

    def counts(self, name: str) -> list[int]:
        return [int(number) for number in self.settings[name].split(",")]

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


Peers = Iterator[Peer]
Offer = Callable[[Job], Peers]

OFFERS: dict[str, dict[str, Offer]] = {}
"""For each operation, the function that sets up each library's peers."""


def offer(library: str, *operations: str) -> Callable[[Offer], Offer]:
    """Marks a function as `library`'s way to do `operations`."""

    def register(function: Offer) -> Offer:
        for operation in operations:
            OFFERS.setdefault(operation, {})[library] = function
        return function

    return register


def aligned_array(shape: Sequence[int], dtype: Any) -> Any:
    """An array that starts on a cache line, as ours do."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.empty(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)


def is_half(x: Any) -> bool:
    """Whether `x` holds `f16` or `bf16`."""
    return bool(x.dtype.name in ("float16", "bfloat16"))


def is_bfloat(x: Any) -> bool:
    return bool(x.dtype.name == "bfloat16")


def bits(x: Any) -> Any:
    """Halves as integers, for a library that only moves them and has no such type."""
    return x.view(np.int16) if is_half(x) else x
