//! Top-k and sorting, dense and ragged.

use tensor_ops::{
    ArgBest, ArgSort, Backend, Element, Filter, Index, Order, RaggedTensor, Sort, Tensor, TopK,
    TopKMerge,
};

use super::typed::{Outputs, one, two};
use crate::args::Args;
use crate::fault::{Result, unreadable};

fn order(args: &Args<'_>) -> Result<Order> {
    Ok(if args.get("largest")? { Order::Largest } else { Order::Smallest })
}

/// Calls `run` with the filter that `exclude` and `allow` describe.
pub fn with_filter<I: Index>(args: &Args<'_>, run: &dyn Fn(&Filter<'_>) -> Outputs) -> Outputs {
    let exclude: Option<RaggedTensor<I>> = args.get("exclude")?;
    let allow: Option<Tensor<bool>> = args.get("allow")?;
    let filter = exclude.iter().fold(Filter::new(), Filter::exclude);
    run(&allow.iter().fold(filter, Filter::allow))
}

pub fn top_k<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let top_k = TopK::new(args.get("k")?).axis(args.get("axis")?).order(order(args)?);
    let best = top_k.run(backend, args.get::<Tensor<T>>("x")?)?;
    two(best.values, best.indices)
}

pub fn top_k_filtered<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let top_k = TopK::new(args.get("k")?).order(order(args)?);
    with_filter::<I>(args, &|filter| {
        let best = top_k.run_filtered(backend, args.get::<Tensor<T>>("x")?, filter)?;
        two(best.values, best.indices)
    })
}

pub fn top_k_merge<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let values: Vec<Tensor<T>> = args.get("values")?;
    let indices: Vec<Tensor<i64>> = args.get("indices")?;
    let offsets: Vec<usize> = args.get("offsets")?;
    if values.len() != indices.len() || values.len() != offsets.len() {
        return unreadable("each part needs values, indices and an offset");
    }
    let mut merge = TopKMerge::new(args.get("k")?).order(order(args)?);
    for ((values, indices), offset) in values.iter().zip(&indices).zip(offsets) {
        merge = merge.part(values, indices, offset);
    }
    let best = merge.run(backend)?;
    two(best.values, best.indices)
}

pub fn arg_best<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let x: Tensor<T> = args.get("x")?;
    one(ArgBest::along(args.get("axis")?).order(order(args)?).run(backend, x)?)
}

pub fn sort<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, axis, order) = (args.get::<Tensor<T>>("x")?, args.get("axis")?, order(args)?);
    let values = Sort::along(axis).order(order).run(backend, &x)?;
    two(values, ArgSort::along(axis).order(order).run(backend, &x)?)
}

pub fn ragged_top_k<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let best = TopK::new(args.get("k")?).run_ragged(backend, args.get::<RaggedTensor<T>>("rt")?)?;
    two(best.values, best.indices)
}

pub fn ragged_arg_best<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    one(ArgBest::along(-1).order(order(args)?).run_ragged(backend, rt)?)
}

pub fn ragged_sort<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, order) = (args.get::<RaggedTensor<T>>("rt")?, order(args)?);
    let values = Sort::along(-1).order(order).run_ragged(backend, &rt)?;
    two(values, ArgSort::along(-1).order(order).run_ragged(backend, &rt)?)
}
