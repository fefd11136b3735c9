//! The everyday operations of language and graph models.

use tensor_ops::{
    Backend, Cumsum, DenseOrRagged, Element, EmbeddingBag, Float, Gather, GroupedMatmul, Index,
    MaxSim, Number, Order, RaggedTensor, ReduceAll, ReduceAny, ReduceLogSumExp, ScatterArg,
    SegmentSoftmax, Select, Tensor, TopP,
};

use super::embedding::COMBINERS;
use super::typed::{Outputs, one, two};
use crate::args::Args;

pub fn select<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let condition: DenseOrRagged<bool> = args.get("condition")?;
    let (a, b): (DenseOrRagged<T>, DenseOrRagged<T>) = (args.get("a")?, args.get("b")?);
    match ["condition", "a", "b"].iter().any(|name| args.is_ragged(name)) {
        true => one(Select::new().run_ragged(backend, condition, a, b)?),
        false => one(Select::new().run(backend, condition, a, b)?),
    }
}

pub fn any(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(ReduceAny::along(args.get("axis")?)
        .run_ragged(backend, args.get::<DenseOrRagged<bool>>("x")?)?)
}

pub fn all(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(ReduceAll::along(args.get("axis")?)
        .run_ragged(backend, args.get::<DenseOrRagged<bool>>("x")?)?)
}

pub fn logsumexp<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(ReduceLogSumExp::along(args.get("axis")?)
        .run_ragged(backend, args.get::<DenseOrRagged<T>>("x")?)?)
}

pub fn cumsum<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let cumsum = Cumsum::along(args.get("axis")?)
        .exclusive(args.get("exclusive")?)
        .reverse(args.get("reverse")?);
    one(cumsum.run(backend, args.get::<Tensor<T>>("x")?)?)
}

pub fn gather<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (params, indices): (DenseOrRagged<T>, RaggedTensor<I>) =
        (args.get("params")?, args.get("indices")?);
    let gather = Gather::along(args.get("batch_dims")?).batch_dims(args.get("batch_dims")?);
    one(gather.run_ragged(backend, params, indices)?)
}

pub fn segment_softmax<T: Float, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, ids): (Tensor<T>, Tensor<I>) = (args.get("x")?, args.get("segment_ids")?);
    one(SegmentSoftmax::new(args.get("segments")?).run(backend, x, ids)?)
}

pub fn scatter_arg<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (index, src): (Tensor<I>, Tensor<T>) = (args.get("index")?, args.get("src")?);
    let order = args.choice("reduce", &[("max", Order::Largest), ("min", Order::Smallest)])?;
    one(ScatterArg::new(args.get("rows")?).order(order).run(backend, index, src)?)
}

pub fn bag_heads<T: Float, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (ids, weights): (RaggedTensor<I>, RaggedTensor<T>) =
        (args.get("ids")?, args.get("weights")?);
    let bag = EmbeddingBag::new(args.choice("combiner", COMBINERS)?);
    let bag = args.get::<Option<i64>>("skip_id")?.into_iter().fold(bag, EmbeddingBag::skip_id);
    one(bag.run_heads(backend, args.get::<Tensor<T>>("table")?, ids, weights)?)
}

pub fn top_p<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let mut top_p = TopP::new(args.get("p")?).temperature(args.get("temperature")?);
    if let Some(k) = args.get("k")? {
        top_p = top_p.top_k(k);
    }
    let kept = top_p.run(backend, args.get::<Tensor<T>>("logits")?)?;
    two(kept.indices, kept.probabilities)
}

pub fn grouped_matmul<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, weights): (RaggedTensor<T>, Tensor<T>) = (args.get("x")?, args.get("weights")?);
    one(GroupedMatmul::new().run(backend, x, weights)?)
}

pub fn max_sim<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (queries, documents): (RaggedTensor<T>, RaggedTensor<T>) =
        (args.get("queries")?, args.get("documents")?);
    one(MaxSim::new().run(backend, queries, documents)?)
}
