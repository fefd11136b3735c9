//! Gathers and masks on dense tensors.

use tensor_ops::{
    Backend, BooleanMask, Element, Gather, GatherElements, GatherNd, Index, Nonzero, Tensor,
};

use super::typed::{Outputs, one};
use crate::args::Args;

pub fn gather<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (params, indices): (Tensor<T>, Tensor<I>) = (args.get("params")?, args.get("indices")?);
    let gather = Gather::along(args.get("axis")?).batch_dims(args.get("batch_dims")?);
    one(gather.run(backend, params, indices)?)
}

pub fn gather_elements<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, index): (Tensor<T>, Tensor<I>) = (args.get("x")?, args.get("index")?);
    one(GatherElements::along(args.get("axis")?).run(backend, x, index)?)
}

pub fn gather_nd<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (params, indices): (Tensor<T>, Tensor<I>) = (args.get("params")?, args.get("indices")?);
    one(GatherNd::new().batch_dims(args.get("batch_dims")?).run(backend, params, indices)?)
}

pub fn boolean_mask<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, mask): (Tensor<T>, Tensor<bool>) = (args.get("x")?, args.get("mask")?);
    one(BooleanMask::along(args.get("axis")?).run(backend, x, mask)?)
}

pub fn nonzero<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Nonzero::new().run(backend, args.get::<Tensor<T>>("x")?)?)
}
