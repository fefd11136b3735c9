//! Gradients and optimizers.

use tensor_ops::{
    Adagrad, Adam, Backend, DenseOrRagged, EmbeddingBag, EmbeddingLookup, Float, Index,
    RaggedTensor, RowwiseAdagrad, Sgd, SparseRows, Tensor,
};

use super::embedding::COMBINERS;
use super::typed::{Outputs, one, two};
use crate::args::Args;
use crate::fault::unreadable;

pub fn bag_backward<I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (table, upstream): (Tensor<f32>, Tensor<f32>) = (args.get("table")?, args.get("grad")?);
    let ids: RaggedTensor<I> = args.get("ids")?;
    let weights: Option<RaggedTensor<f32>> = args.get("weights")?;
    let bag = EmbeddingBag::new(args.choice("combiner", COMBINERS)?);
    let bag = args.get::<Option<i64>>("skip_id")?.into_iter().fold(bag, EmbeddingBag::skip_id);
    let bag = weights.iter().fold(bag, EmbeddingBag::weights);
    let (used, rows) = bag.gradient(backend, &table, &ids, &upstream)?.into_parts();
    let mut outputs = two(used, rows)?;
    if weights.is_some() {
        outputs.push(bag.weights_gradient(backend, &table, &ids, &upstream)?.into());
    }
    Ok(outputs)
}

pub fn lookup_backward<T: Float, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (ids, upstream): (DenseOrRagged<I>, DenseOrRagged<T>) =
        (args.get("ids")?, args.get("grad")?);
    let row_shape = &upstream.flat_values().shape()[ids.flat_values().rank()..];
    let table = Tensor::<T>::zeros([&[args.get("rows")?], row_shape].concat())?;
    let skipped: Option<i64> = args.get("skip_id")?;
    let lookup = skipped.into_iter().fold(EmbeddingLookup::new(), EmbeddingLookup::skip_id);
    let (used, rows) = lookup.gradient(backend, &table, &ids, &upstream)?.into_parts();
    two(used, rows)
}

pub fn optimizer_steps(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (mut table, rate): (Tensor<f32>, f64) = (args.get("table")?, args.get("lr")?);
    let (eps, first) = (|| args.get("eps"), || args.get("initial_accumulator"));
    let mut optimizer = match args.word("optimizer")? {
        "sgd" => Sgd::new(rate).state_for(&table),
        "adagrad" => Adagrad::new(rate).eps(eps()?).initial_accumulator(first()?).state_for(&table),
        "rowwise_adagrad" => {
            RowwiseAdagrad::new(rate).eps(eps()?).initial_accumulator(first()?).state_for(&table)
        }
        "adam" => Adam::new(rate)
            .eps(eps()?)
            .betas(args.get("beta1")?, args.get("beta2")?)
            .state_for(&table),
        other => return unreadable(format!("optimizer: {other} is not known")),
    }?;
    for (ids, rows) in args.get::<Vec<_>>("ids")?.into_iter().zip(args.get::<Vec<_>>("grads")?) {
        optimizer.step(backend, &mut table, &SparseRows::new(ids, rows)?)?;
    }
    one(table)
}
