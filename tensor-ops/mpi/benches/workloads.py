"""The steps that are timed. Each rank pools the means of its own bags from one sharded table."""

from typing import NamedTuple

BATCHES = 8


class Workload(NamedTuple):
    rows: int
    width: int
    bags: int
    bag_len: int
    #: An id is a uniform draw to this power, so a higher one repeats more.
    skew: int
    #: The floats of the dense gradient that a training step averages over the ranks.
    dense: int

    @property
    def ids(self) -> int:
        return self.bags * self.bag_len

    @property
    def row_bytes(self) -> int:
        return 4 * self.width

    def traffic(self, ranks: int, distinct: float) -> float:
        """The bytes that a rank sends in a training step."""
        return (ranks - 1) / ranks * (2 * distinct * (self.row_bytes + 8) + 2 * 4 * self.dense)


WORKLOADS = [
    Workload(rows=1_000_000, width=64, bags=256, bag_len=20, skew=4, dense=16_384),
    Workload(rows=4_000_000, width=32, bags=4_096, bag_len=16, skew=1, dense=262_144),
    Workload(rows=1_000_000, width=128, bags=16_384, bag_len=32, skew=4, dense=2_500_000),
]
