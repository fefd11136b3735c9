"""Runs one library's peers: `worker.py LIBRARY THREADS`. Alone, it lists who offers what.

Requests arrive on standard input and replies leave on standard output, each a line of JSON. A
message that lists `tensors` is followed by their bytes. The first reply is the library's version.

| Request | Reply |
|---|---|
| `prepare` an operation, with its settings and tensors | The names of the forms on offer |
| `answer` of one form | Its tensors and the seconds that it took, or an error |
| `time` one form for some seconds | The seconds of each call |
| `release` all that was prepared | Nothing |

Each library has a process to itself, so that its thread pool and its allocator meet no other's.
"""

import contextlib
import ctypes
import fcntl
import gc
import importlib
import json
import os
import sys
import time
import warnings
from functools import partial
from importlib import metadata
from io import BufferedIOBase
from typing import Any, NoReturn

import families
from job import OFFERS, Job, Peer, aligned_array
from libraries import DTYPES, FBGEMM, load, np, pytorch

DTYPE_NAMES = {numpy: ours for ours, numpy in DTYPES.items()}

# Longer than a scheduler tick, so that a spinning thread's time is sure to be counted.
IDLE_SECONDS = 0.012
IDLE_TRIES = 250
PIPE_BYTES = 1 << 20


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


def fail(error: Exception) -> NoReturn:
    raise error


class Worker:
    """Answers requests about one workload at a time."""

    def __init__(
        self, library: str, threads: int, requests: BufferedIOBase, replies: BufferedIOBase
    ) -> None:
        self.library = library
        self.threads = threads
        self.requests = requests
        self.replies = replies
        self.peers: list[Peer] = []

    def serve(self) -> None:
        """Returns when the other side closes the pipe."""
        # As in `timeit`, a collection must not land inside a call. Freezing keeps the ones that
        # `release` makes from walking over all that the library imported.
        gc.disable()
        importlib.import_module("ml_dtypes")
        module = load(self.library)
        version = str(getattr(module, "__version__", None) or metadata.version(self.library))
        gc.freeze()
        self.reply(version)
        while line := self.requests.readline():
            match request := json.loads(line):
                case {"request": "prepare"}:
                    self.prepare(request["operation"], request["settings"], request["tensors"])
                case {"request": "answer"}:
                    self.answer(self.peers[request["peer"]])
                case {"request": "time"}:
                    seconds = time_calls(self.peers[request["peer"]], request["seconds"])
                    wait_until_idle()
                    self.reply(seconds)
                case {"request": "release"}:
                    self.release()
                case _:
                    raise ValueError(f"unknown request {request}")

    def prepare(self, operation: str, settings: dict[str, str], tensors: list[Any]) -> None:
        inputs = {tensor["name"]: self.receive(tensor) for tensor in tensors}
        job = Job(operation, settings, inputs, self.threads)
        try:
            for peer in OFFERS[operation][self.library](job):
                self.peers.append(peer)
        except Exception as error:
            self.peers.append(Peer("setting up", partial(fail, error)))
        self.reply([peer.form for peer in self.peers])

    def answer(self, peer: Peer) -> None:
        try:
            start = time.perf_counter()
            result = peer.call()
            seconds = time.perf_counter() - start
            arrays = [np.ascontiguousarray(pytorch.as_numpy(x)) for x in peer.read(result)]
            tensors = [{"dtype": DTYPE_NAMES[x.dtype.name], "shape": x.shape} for x in arrays]
        except Exception as error:
            self.reply({"error": repr(error)[:200]})
            return
        wait_until_idle()
        self.reply({"tensors": tensors, "seconds": seconds}, *arrays)

    def release(self) -> None:
        self.peers = []
        gc.collect()
        # Memory is kept within a workload. All the workers together could not keep it for good.
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        self.reply(None)

    def receive(self, tensor: dict[str, Any]) -> Any:
        array = aligned_array(tensor["shape"], DTYPES[tensor["dtype"]])
        if self.requests.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
            raise EOFError(f"the input {tensor['name']} was cut short")
        return array

    def reply(self, message: object, *arrays: Any) -> None:
        self.replies.write(json.dumps(message).encode() + b"\n")
        for array in arrays:
            self.replies.write(array.reshape(-1).view(np.uint8).data)
        self.replies.flush()


def main() -> None:
    warnings.simplefilter("ignore")
    families.load()
    if len(sys.argv) == 1:
        print(json.dumps({operation: list(offers) for operation, offers in OFFERS.items()}))
        return
    library, threads = sys.argv[1:]
    if library == "fbgemm_gpu":
        sys.path.insert(0, str(FBGEMM))
    # Whatever a library prints goes to standard error, and not into the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with contextlib.suppress(AttributeError, OSError):
        for pipe in (sys.stdin, replies):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with os.fdopen(sys.stdin.fileno(), "rb") as requests:
        Worker(library, int(threads), requests, replies).serve()


if __name__ == "__main__":
    main()
