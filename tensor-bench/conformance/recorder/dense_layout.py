"""Making, cutting and joining dense tensors."""

import numpy as np
import tensorflow as tf
import torch

from .case import Case
from .draw import ELEMENTS, Draw
from .oracles import TF, TORCH


def arange(d: Draw) -> Case:
    """The range never runs the wrong way, which is empty here and an error in TensorFlow."""
    dtype = d.dtype()
    start, step = d.array([], dtype), d.array([], dtype)
    stop = np.asarray(start + np.sign(step) * d.between(0, d.size), start.dtype)
    args = {"start": start, "stop": stop, "step": step}
    return Case(TF, args, lambda: tf.range(start, stop, step))


def index(d: Draw) -> Case:
    x = d.array(d.any_shape(), d.pick(*ELEMENTS))
    key = [d.pick(d.between(-2, 2), d.span(), d.span()) for _ in range(d.between(1, x.ndim))]
    return Case(TF, {"x": x, "key": key}, lambda: tf.constant(x)[tuple(key)])


def transpose(d: Draw) -> Case:
    x = d.array(d.any_shape(4), d.pick(*ELEMENTS))
    axes = [int(axis) - d.pick(0, x.ndim) for axis in d.rng.permutation(x.ndim)]
    if d.chance(0.1):
        axes[0] = axes[-1]
    return Case(TORCH, {"x": x, "axes": axes}, lambda: torch.tensor(x).permute(axes))


def tile(d: Draw) -> Case:
    """Extra multiples add leading axes, as in PyTorch. TensorFlow refuses them."""
    x = d.array(d.any_shape(), d.pick(*ELEMENTS))
    multiples = [d.pick(0, 1, 1, 1, 2, 2, 3) for _ in range(x.ndim + d.pick(0, 0, 0, 1, -1))]
    return Case(TORCH, {"x": x, "multiples": multiples}, lambda: torch.tensor(x).repeat(multiples))


def concat(d: Draw) -> Case:
    dtype, shape = d.pick(*ELEMENTS), d.any_shape(empty=0)
    axis, parts = d.axis(len(shape)), []
    for _ in range(d.between(1, 3)):
        own = [n + d.chance(0.02) for n in shape]
        own[axis] = d.between(0, shape[axis])
        parts.append(d.array(own, dtype))
    args = {"parts": parts, "axis": axis}
    return Case(TORCH, args, lambda: torch.cat(list(map(torch.tensor, parts)), axis))


def stack(d: Draw) -> Case:
    dtype, shape = d.pick(*ELEMENTS), d.shape(d.between(0, 3))
    parts = [d.array([n + d.chance(0.02) for n in shape], dtype) for _ in range(d.between(1, 3))]
    axis = d.axis(len(shape) + 1)
    args = {"parts": parts, "axis": axis}
    return Case(TORCH, args, lambda: torch.stack(list(map(torch.tensor, parts)), axis))
