"""Tensors and arguments as JSON values."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import torch

DTYPES = {"f16": "f2", "f32": "f4", "f64": "f8", "u8": "u1", "i32": "i4", "i64": "i8", "bool": "?"}
NAMES = {np.dtype(code): name for name, code in DTYPES.items()}


def encode(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value
    if isinstance(value, tf.RaggedTensor):
        splits = [level.numpy().tolist() for level in value.nested_row_splits]
        return encode(value.flat_values) | {"splits": splits}
    if isinstance(value, (tf.Tensor, torch.Tensor)):
        value = np.asarray(value.numpy())
    if isinstance(value, np.ndarray):
        data = encode(value.ravel().tolist())
        return {"dtype": NAMES[value.dtype], "shape": list(value.shape), "data": data}
    if isinstance(value, slice):
        return {"start": value.start, "stop": value.stop, "step": value.step}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    return value
