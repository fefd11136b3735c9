"""The libraries, each imported when it is first used, so that a worker loads only its own.

The modules here hold what several families need in order to call one of them.
"""

import ctypes
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

FBGEMM = Path(sys.prefix, "fbgemm")
"""Where `run` installs FBGEMM, with the PyTorch that it was built for."""

DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "u32": "uint32",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
"""NumPy's names for our types."""


def load(library: str) -> Any:
    """maxsim-cpu expects its process to have a BLAS already, and is given the MKL of torch."""
    if library == "maxsim_cpu" and (spec := importlib.util.find_spec("torch")) and spec.origin:
        ctypes.CDLL(str(Path(spec.origin).parent / "lib/libtorch_cpu.so"), ctypes.RTLD_GLOBAL)
    return importlib.import_module(library)


class Lazy:
    """A module. Each name is fetched once, and is then as quick to reach as the module's own."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(importlib.import_module(self._module), name)
        setattr(self, name, value)
        return value


ak = Lazy("awkward")
faiss = Lazy("faiss")
maxsim = Lazy("maxsim_cpu")
nk = Lazy("numkong")
np = Lazy("numpy")
onnx = Lazy("onnx")
ort = Lazy("onnxruntime")
pa = Lazy("pyarrow")
pc = Lazy("pyarrow.compute")
pj = Lazy("pyarrow.json")
pl = Lazy("polars")
pq = Lazy("pyarrow.parquet")
safetensors = Lazy("safetensors.numpy")
sampling = Lazy("scipy.stats.sampling")
sparse = Lazy("scipy.sparse")
tf = Lazy("tensorflow")
torch = Lazy("torch")
