"""Gathers and masks on dense tensors."""

import tensorflow as tf
import torch

from .case import Case
from .draw import ELEMENTS, Draw
from .oracles import TF, TORCH


def gather(d: Draw) -> Case:
    params = d.array(d.any_shape(4, empty=0), d.dtype())
    axis = d.between(0, params.ndim - 1)
    batch_dims = d.pick(0, d.between(0, axis))
    picks = [d.between(0, 3) for _ in range(d.between(0, 2))]
    indices = d.indices([*params.shape[:batch_dims], *picks], params.shape[axis])
    args = {"params": params, "indices": indices, "axis": axis, "batch_dims": batch_dims}
    return Case(TF, args, lambda: tf.gather(**args))


def gather_elements(d: Draw) -> Case:
    x = d.array(d.any_shape(empty=0), d.dtype())
    axis, reach = d.axis(x.ndim), [d.between(1, n) + d.chance(0.03) for n in x.shape]
    reach[axis] = d.between(0, x.shape[axis] + 3)
    index = d.indices(reach, x.shape[axis]).astype("i8")
    args = {"x": x, "axis": axis, "index": index}
    return Case(TORCH, args, lambda: torch.gather(torch.tensor(x), axis, torch.tensor(index)))


def gather_nd(d: Draw) -> Case:
    params = d.array(d.any_shape(4, empty=0), d.dtype())
    batch_dims = d.pick(0, d.between(0, params.ndim - 1))
    depth = d.between(1, params.ndim - batch_dims)
    lead = [*params.shape[:batch_dims], *[d.between(1, 3) for _ in range(d.between(0, 2))]]
    indices = d.coordinates(lead, params.shape[batch_dims:][:depth])
    args = {"params": params, "indices": indices, "batch_dims": batch_dims}
    return Case(TF, args, lambda: tf.gather_nd(**args))


def boolean_mask(d: Draw) -> Case:
    x = d.array(d.any_shape(), d.pick(*ELEMENTS))
    axis = d.between(0, x.ndim - 1)
    covered = x.shape[axis : d.between(axis + 1, x.ndim)]
    mask = d.array([n + d.chance(0.04) for n in covered], "bool")
    args = {"x": x, "mask": mask, "axis": axis}
    return Case(TF, args, lambda: tf.boolean_mask(x, mask, axis))


def nonzero(d: Draw) -> Case:
    x = d.array(d.any_shape(), d.pick(*ELEMENTS), d.chance(0.5))
    x[d.rng.random(x.shape) < 0.5] = 0
    return Case(TORCH, {"x": x}, lambda: torch.nonzero(torch.tensor(x)))
