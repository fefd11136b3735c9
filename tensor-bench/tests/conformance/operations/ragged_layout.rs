//! Cutting, joining and reordering ragged tensors.

use tensor_ragged::{
    Backend, Element, Index, RaggedConcat, RaggedGather, RaggedMask, RaggedReverse, RaggedSlice,
    RaggedStack, RaggedTensor, RaggedTile, Selector, Tensor,
};

use super::typed::{Outputs, one};
use crate::args::Args;

pub fn index<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    one(RaggedSlice::new(args.get::<Vec<Selector>>("key")?).run(backend, rt)?)
}

pub fn concat<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let parts: Vec<RaggedTensor<T>> = args.get("parts")?;
    one(RaggedConcat::along(args.get("axis")?).run(backend, &parts)?)
}

pub fn stack<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let parts: Vec<RaggedTensor<T>> = args.get("parts")?;
    one(RaggedStack::along(args.get("axis")?).run(backend, &parts)?)
}

pub fn gather<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, indices): (RaggedTensor<T>, Tensor<I>) = (args.get("rt")?, args.get("indices")?);
    one(RaggedGather::new().run_rows(backend, rt, indices)?)
}

pub fn gather_within<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, indices): (RaggedTensor<T>, RaggedTensor<I>) = (args.get("rt")?, args.get("indices")?);
    one(RaggedGather::new().run_within(backend, rt, indices)?)
}

pub fn mask<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    if args.is_ragged("mask") {
        one(RaggedMask::new().run(backend, rt, args.get::<RaggedTensor<bool>>("mask")?)?)
    } else {
        one(RaggedMask::new().run_rows(backend, rt, args.get::<Tensor<bool>>("mask")?)?)
    }
}

pub fn tile<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    one(RaggedTile::new(args.get::<Vec<usize>>("multiples")?).run(backend, rt)?)
}

pub fn reverse<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(RaggedReverse::along(args.get("axis")?).run(backend, args.get::<RaggedTensor<T>>("rt")?)?)
}

pub fn merge_dims<T: Element>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(args.get::<RaggedTensor<T>>("rt")?.merge_dims(args.get("outer")?, args.get("inner")?)?)
}
