"""Runs one library's peers for `tensor-bench peers`: `worker.py LIBRARY THREADS`.

Requests arrive on standard input and replies leave on standard output, each a line of JSON. A
message that lists `tensors` is followed by their bytes. Each library has a process to itself, so
that its thread pool and its allocator meet no other's.
"""

import gc
import importlib
import json
import os
import sys
import time
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np

from job import Job, Operations, Peer, aligned_array

DTYPES = {"u8": "uint8", "i32": "int32", "i64": "int64", "f16": "float16", "f32": "float32"}
DTYPE_NAMES = {numpy: ours for ours, numpy in DTYPES.items()}

# Longer than a scheduler tick, so that a spinning thread's time is sure to be counted.
IDLE_SECONDS = 0.012
IDLE_TRIES = 250


def wait_until_idle() -> None:
    """Pools spin for a while after a call, which would take a core from whoever is timed next."""
    for _ in range(IDLE_TRIES):
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - before < IDLE_SECONDS / 10:
            return
    raise RuntimeError("the library's threads keep running between calls")


def time_calls(peer: Peer, seconds: float) -> list[float]:
    """The duration of each call, freeing its result included, until `seconds` have passed."""
    durations: list[float] = []
    start = time.perf_counter()
    deadline = start + seconds
    while not durations or start < deadline:
        peer.call()
        end = time.perf_counter()
        durations.append(end - start)
        start = end
    return durations


class Worker:
    """Answers requests about one workload at a time."""

    def __init__(
        self, library: str, threads: int, requests: BufferedIOBase, replies: BufferedIOBase
    ) -> None:
        self.operations: Operations = importlib.import_module(f"libraries.{library}").OPERATIONS
        self.version = str(importlib.import_module(library).__version__)
        self.threads = threads
        self.requests = requests
        self.replies = replies
        self.peers: list[Peer] = []

    def serve(self) -> None:
        """Returns when the other side closes the pipe."""
        # As in `timeit`, a collection must not land inside a call. Freezing keeps the ones that
        # `release` makes from walking over all that the library imported.
        gc.disable()
        gc.freeze()
        self.reply(self.version)
        while line := self.requests.readline():
            match request := json.loads(line):
                case {"request": "prepare"}:
                    self.prepare(request["operation"], request["tensors"], request["folder"])
                case {"request": "answer"}:
                    self.answer(self.peers[request["peer"]])
                case {"request": "time"}:
                    self.reply(time_calls(self.peers[request["peer"]], request["seconds"]))
                case {"request": "release"}:
                    self.release()
                case _:
                    raise ValueError(f"unknown request {request}")

    def prepare(self, operation: str, tensors: list[dict[str, Any]], folder: str) -> None:
        inputs = {tensor["name"]: self.receive(tensor) for tensor in tensors}
        self.peers = self.operations[operation](Job(inputs, self.threads, Path(folder)))
        self.reply([peer.form for peer in self.peers])

    def answer(self, peer: Peer) -> None:
        arrays = [np.ascontiguousarray(tensor) for tensor in peer.read(peer.call())]
        tensors = [{"dtype": DTYPE_NAMES[x.dtype.name], "shape": x.shape} for x in arrays]
        self.reply({"tensors": tensors}, *arrays)

    def release(self) -> None:
        self.peers = []
        gc.collect()
        self.reply(None)

    def receive(self, tensor: dict[str, Any]) -> Any:
        array = aligned_array(tensor["shape"], DTYPES[tensor["dtype"]])
        if self.requests.readinto(array.data) != array.nbytes:
            raise EOFError(f"the input {tensor['name']} was cut short")
        return array

    def reply(self, message: object, *arrays: Any) -> None:
        wait_until_idle()
        self.replies.write(json.dumps(message).encode() + b"\n")
        for array in arrays:
            self.replies.write(array.data)
        self.replies.flush()


def main() -> None:
    library, threads = sys.argv[1:]
    # Whatever a library prints goes to standard error, and not into the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with os.fdopen(sys.stdin.fileno(), "rb") as requests:
        Worker(library, int(threads), requests, replies).serve()


if __name__ == "__main__":
    main()
