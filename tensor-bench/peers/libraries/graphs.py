"""The libraries that run graphs, which are built before the timed call."""

from collections.abc import Callable
from typing import Any

from job import Job, Peer, Peers
from libraries import np, onnx, ort, tf

OPSET = 18
IR_VERSION = 9


def traced(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """TensorFlow. The arguments stay inputs of the graph, so nothing is folded into a constant."""
    inputs = [tf.constant(x) if isinstance(x, np.ndarray) else x for x in arguments]
    graph = tf.function(function, autograph=False).get_concrete_function(*inputs)
    return lambda: graph(*inputs)


def node(job: Job, kind: str, inputs: list[Any], outputs: list[Any], **attributes: Any) -> Peers:
    """One operator of ONNX Runtime, if it has a kernel for these types.

    The inputs and outputs are bound, so nothing is copied, and the outputs are reused.
    """
    sources = {f"input{n}": array for n, array in enumerate(inputs)}
    results = {f"output{n}": array for n, array in enumerate(outputs)}
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(kind, list(sources), list(results), **attributes)],
        kind,
        declarations(sources),
        declarations(results),
    )
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 4
    errors = ort.capi.onnxruntime_pybind11_state
    try:
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except (errors.NotImplemented, errors.InvalidGraph):
        return
    binding = session.io_binding()
    for name, x in sources.items():
        binding.bind_input(name, "cpu", 0, element_type(x), x.shape, x.ctypes.data)
    for name, x in results.items():
        binding.bind_output(name, "cpu", 0, element_type(x), x.shape, x.ctypes.data)

    # The binding holds bare addresses, so the closures keep the arrays alive.
    def call() -> Any:
        session.run_with_iobinding(binding)
        return inputs

    yield Peer(kind, call, lambda _: outputs)


def element_type(x: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(x.dtype))


def declarations(arrays: dict[str, Any]) -> list[Any]:
    declare = onnx.helper.make_tensor_value_info
    return [declare(name, element_type(x), x.shape) for name, x in arrays.items()]
