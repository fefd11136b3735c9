"""ONNX Runtime, with one-node models whose inputs and outputs are bound, so nothing is copied."""

from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import helper

from job import Job, Operations, Peer, aligned_array

OPSET = 18
IR_VERSION = 9


def node(job: Job, kind: str, inputs: list[Any], outputs: list[Any], **attributes: Any) -> Peer:
    """Runs one operator from `inputs` into `outputs`, which it reuses on every call."""
    sources = {f"input{n}": array for n, array in enumerate(inputs)}
    results = {f"output{n}": array for n, array in enumerate(outputs)}
    graph = helper.make_graph(
        [helper.make_node(kind, list(sources), list(results), **attributes)],
        kind,
        declarations(sources),
        declarations(results),
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in sources.items():
        binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    for name, array in results.items():
        binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    # The binding holds bare addresses, so the closures keep the arrays alive.
    def call() -> Any:
        session.run_with_iobinding(binding)
        return inputs

    return Peer(kind, call, lambda _: outputs)


def declarations(arrays: dict[str, Any]) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]


def lookup_into(job: Job) -> list[Peer]:
    table, ids = job["table"], job["ids"]
    out = aligned_array((len(ids), table.shape[1]), table.dtype)
    return [node(job, "Gather", [table, ids], [out])]


def top_k(job: Job) -> list[Peer]:
    x, k = job["x"], job.count("k")
    outputs = [aligned_array((len(x), k), dtype) for dtype in (x.dtype, np.int64)]
    return [node(job, "TopK", [x, np.array([k], np.int64)], outputs)]


def scatter(job: Job) -> list[Peer]:
    # With one array as both input and output, the operator works in place.
    out = job.copy("destination")
    inputs = [out, job["index"], job["source"]]
    return [node(job, "ScatterElements", inputs, [out], axis=job.count("axis"), reduction="add")]


def gather_nd(job: Job) -> list[Peer]:
    x, index = job["x"], job["index"]
    return [node(job, "GatherND", [x, index], [aligned_array((len(index),), x.dtype)])]


OPERATIONS: Operations = {
    "lookup_into": lookup_into,
    "top_k": top_k,
    "scatter": scatter,
    "gather_nd": gather_nd,
}
