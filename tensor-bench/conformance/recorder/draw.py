"""Random inputs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from .encoding import DTYPES

Array: TypeAlias = Any  # np.ndarray
Ragged: TypeAlias = Any  # tf.RaggedTensor

FLOATS = ("f16", "f32", "f64")
NUMBERS = (*FLOATS, "u8", "i32", "i64")
ELEMENTS = (*NUMBERS, "bool")


class Draw:
    """Floats are multiples of 1/4, so sums are exact and ties are common."""

    def __init__(self, seed: Sequence[int], size: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.size = size

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, *choices: Any) -> Any:
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, rank: int, empty: float = 0.03) -> list[int]:
        limit = max(2, round(self.size ** (1 / max(rank, 1)) * 1.5))
        return [0 if self.chance(empty) else self.between(1, limit) for _ in range(rank)]

    def any_shape(self, most: int = 3, empty: float = 0.03) -> list[int]:
        return self.shape(self.between(1, most), empty)

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def row_count(self) -> int:
        return self.between(1, 4 + self.size // 16)

    def dtype(self) -> str:
        """One of the types that every operation of both oracles takes."""
        return str(self.pick("f32", "f32", "f64", "i32", "i64"))

    def array(self, shape: Sequence[int], dtype: str = "f32", special: bool = False) -> Array:
        """With `special`, some floats are NaN, infinite or -0.0."""
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        data = np.asarray(self.rng.integers(0 if dtype == "u8" else -12, 13, shape), "f8")
        if dtype in FLOATS:
            data = np.asarray(data / 4)
            if special:
                odd = self.rng.choice([np.nan, np.inf, -np.inf, -0.0], shape)
                data = np.where(self.rng.random(shape) < 0.15, odd, data)
        return data.astype(DTYPES[dtype])

    def indices(self, shape: Sequence[int], bound: int) -> Array:
        """Mostly valid: now and then one entry is just past the end."""
        data = np.asarray(self.rng.integers(0, max(bound, 1), shape), self.pick("i4", "i8"))
        if data.size and self.chance(0.05):
            data.flat[self.between(0, data.size - 1)] = bound
        return data

    def coordinates(self, lead: Sequence[int], bounds: Sequence[int]) -> Array:
        return np.stack([self.indices(lead, bound).astype("i8") for bound in bounds], -1)

    def span(self) -> slice:
        start, stop = (self.pick(None, self.between(-5, 5)) for _ in range(2))
        return slice(start, stop, self.pick(None, None, 2, -1, -2))

    def lengths(self, rows: int, longest: int) -> Array:
        return self.rng.integers(0, longest + 1, rows) * (self.rng.random(rows) > 0.2)

    def ragged(
        self,
        dtype: str = "f32",
        depth: int = 1,
        inner: Sequence[int] = (),
        rows: int | None = None,
        bound: int | None = None,
    ) -> Ragged:
        """With a `bound`, the values are indices below it."""
        side = max(3, round(self.size ** (1 / (depth + 1))))
        count = self.between(0, side + 2) if rows is None else rows
        levels = []
        for _ in range(depth):
            levels.append(self.lengths(count, side))
            count = int(levels[-1].sum())
        flat = self.array([count, *inner], dtype) if bound is None else self.indices([count], bound)
        return tf.RaggedTensor.from_nested_row_lengths(flat, levels)

    def any_ragged(self, dtype: str | None = None) -> Ragged:
        return self.ragged(dtype or self.dtype(), self.pick(1, 1, 2), self.pick((), (), (2,)))

    def id_lists(self, rows: int, bound: int, longest: int = 8) -> Ragged:
        """Short lists of valid ids."""
        lengths = self.lengths(rows, longest)
        ids = self.rng.integers(0, bound, lengths.sum()).astype(self.pick("i4", "i8"))
        return tf.RaggedTensor.from_row_lengths(ids, lengths)

    def shards(self, inner: Sequence[int], dtype: str = "f32") -> tuple[Array, list[Array], str]:
        """A table, its shards and their partition."""
        count = self.between(1, 5)
        table = self.array([self.between(count, count + self.size // 2), *inner], dtype)
        if self.pick("mod", "div") == "mod":
            return table, [table[shard::count] for shard in range(count)], "mod"
        return table, np.array_split(table, count), "div"
