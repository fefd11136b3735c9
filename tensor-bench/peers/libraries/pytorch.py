"""PyTorch's tensors, sharing NumPy's memory. None asks for a gradient, so autograd stays idle."""

import sys
from collections.abc import Sequence
from typing import Any

from job import Job, aligned_array, is_bfloat
from libraries import np, torch


def tensor(x: Any) -> Any:
    if is_bfloat(x):
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


def tensors(job: Job, *names: str) -> list[Any]:
    return [tensor(job[name]) for name in names]


def empty(shape: Sequence[int], dtype: Any) -> Any:
    """An output for `out=`, of a NumPy type."""
    return tensor(aligned_array(shape, dtype))


def as_numpy(x: Any) -> Any:
    """A tensor as an array. Anything else is left as it is."""
    if "torch" not in sys.modules or not isinstance(x, torch.Tensor):
        return x
    if x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view("bfloat16")
    return x.numpy()
