"""The peer's side of `run.py`: the same exchange on `torch.distributed`, as one rank.

    on_gloo.py STORE RANK RANKS WORKLOAD SECONDS

It uses no autograd. One sort serves both passes, and repeated ids are summed by the kernel for
bags, which is several times as fast as `index_add_` or a sparse optimizer.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.nn.functional import embedding_bag

from workloads import BATCHES, WORKLOADS, Workload


def batch(workload: Workload, seed: int) -> Any:
    z = np.arange(1, workload.ids + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64(seed)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    uniform = ((z ^ z >> np.uint64(31)) >> np.uint64(11)) / 2.0**53
    place = np.full(workload.ids, float(workload.rows))
    for _ in range(workload.skew):
        place *= uniform
    return torch.from_numpy(place.astype(np.int64) * 7919 % workload.rows)


def values(workload: Workload, ids: Any) -> Any:
    columns = torch.arange(workload.width, dtype=torch.int32)
    return (ids.int()[:, None] * 31 + columns * 7).bitwise_and_(1023).float().div_(1024)


def swap(items: Any, sent: list[int], received: list[int]) -> Any:
    out = items.new_empty((sum(received), *items.shape[1:]))
    dist.all_to_all_single(out, items, received, sent)
    return out


def group(keys: Any) -> tuple[Any, Any, Any, Any]:
    """The order that sorts the keys, the distinct ones, and where each lies and starts."""
    ordered, order = keys.sort(stable=True)
    distinct, numbers, counts = ordered.unique_consecutive(return_inverse=True, return_counts=True)
    return order, distinct, numbers, counts.cumsum(0) - counts


class Rank:
    def __init__(self, workload: Workload) -> None:
        self.workload, rank, self.size = workload, dist.get_rank(), dist.get_world_size()
        self.batches = [batch(workload, n * self.size + rank) for n in range(BATCHES)]
        self.shard = values(workload, torch.arange(rank, workload.rows, self.size))
        self.state = torch.full_like(self.shard, 0.1)
        self.upstream = values(workload, torch.arange(workload.bags))
        self.dense = torch.ones(workload.dense)

    def fetch(self, owners: Any, rows: Any) -> tuple[Any, Any, list[int], list[int]]:
        """The rows from their owners, which ascend. Also what was asked of this rank."""
        counts = torch.bincount(owners, minlength=self.size)
        sent, received = counts.tolist(), swap(counts, [1] * self.size, [1] * self.size).tolist()
        asked = swap(rows, sent, received)
        return swap(self.shard.index_select(0, asked), received, sent), asked, sent, received

    def pool(self, rows: Any, order: Any, numbers: Any) -> Any:
        slots = torch.empty_like(order).scatter_(0, order, numbers)
        return embedding_bag(slots.view(self.workload.bags, -1), rows, mode="mean")

    def lookup_every_id(self, n: int) -> Any:
        """Sends repeats too, and so needs no full sort."""
        ids = self.batches[n]
        owners, order = (ids % self.size).byte().sort(stable=True)
        rows, *_ = self.fetch(owners, ids[order] // self.size)
        return self.pool(rows, order, torch.arange(len(ids)))

    def step(self, n: int, trains: bool) -> Any:
        ids, span = self.batches[n], self.workload.rows
        order, keys, numbers, starts = group(ids % self.size * span + ids // self.size)
        rows, asked, sent, received = self.fetch(keys // span, keys % span)
        pooled = self.pool(rows, order, numbers)
        if trains:
            bag_len = self.workload.bag_len
            own = embedding_bag(order // bag_len, self.upstream / bag_len, starts, mode="sum")
            order, places, _, starts = group(asked)
            gradient = embedding_bag(order, swap(own, sent, received), starts, mode="sum")
            state = self.state.index_select(0, places).addcmul_(gradient, gradient)
            self.state.index_copy_(0, places, state)
            new = self.shard.index_select(0, places)
            new.addcdiv_(gradient, state.sqrt_().add_(1e-10), value=-0.1)
            self.shard.index_copy_(0, places, new)
            dist.all_reduce(self.dense)
            self.dense /= self.size
        return pooled


def median_seconds(step: Callable[[int], Any], seconds: float) -> float:
    times, begun, goes_on = [], time.perf_counter(), torch.ones(1)
    while goes_on.item():
        for n in range(BATCHES):
            start = time.perf_counter()
            step(n)
            times.append(time.perf_counter() - start)
        goes_on.fill_(time.perf_counter() - begun < seconds)
        dist.all_reduce(goes_on, dist.ReduceOp.MIN)
    return statistics.median(times)


def total(pooled: Any) -> float:
    own = pooled.double().sum()
    dist.all_reduce(own)
    return float(own)


def main() -> None:
    store, rank, size, workload, seconds = sys.argv[1:]
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=int(rank), world_size=int(size))
    with torch.inference_mode():
        job = Rank(WORKLOADS[int(workload)])
        totals = [total(job.step(0, trains=True)), total(job.step(0, trains=False))]
        assert total(job.lookup_every_id(0)) == totals[1]
        forms: list[Callable[[int], Any]] = [lambda n: job.step(n, False), job.lookup_every_id]
        lookup = min(median_seconds(form, float(seconds)) for form in forms)
        train = median_seconds(lambda n: job.step(n, True), float(seconds))
    if dist.get_rank() == 0:
        figures = {"lookup": [lookup], "train": [train], "totals": totals}
        print(json.dumps({**figures, "version": torch.__version__}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
