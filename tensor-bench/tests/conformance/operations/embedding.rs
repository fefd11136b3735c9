//! Lookups and bags in sharded and quantized tables.

use tensor_ops::{
    AsTable, Backend, Combiner, Element, EmbeddingBag, EmbeddingLookup, Index, Int4Table,
    Int8Table, Number, RaggedTensor, Tensor,
};

use super::typed::{Outputs, one, with_type};
use crate::args::Args;

pub const COMBINERS: &[(&str, Combiner)] = &[
    ("sum", Combiner::Sum),
    ("mean", Combiner::Mean),
    ("sqrtn", Combiner::SqrtN),
    ("max", Combiner::Max),
];

pub fn embedding_lookup<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    look_up::<I>(backend, args, &args.table::<T>()?)
}

pub fn embedding_bag<T: Number, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    pool::<I>(backend, args, &args.table::<T>()?, args.choice("combiner", COMBINERS)?)
}

pub fn int8_quantize(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Int8Table::quantize(args.get::<Tensor<f32>>("x")?)?.packed().join()?)
}

pub fn int8_lookup<I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    look_up::<I>(backend, args, &Int8Table::from_packed(args.get("packed")?)?)
}

pub fn int8_bag<I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    pool::<I>(backend, args, &Int8Table::from_packed(args.get("packed")?)?, Combiner::Sum)
}

pub fn quantize_int4(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Int4Table::quantize_on(backend, args.get::<Tensor<f32>>("table")?)?.packed().join()?)
}

pub fn embedding_bag_int4<I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let table = Int4Table::from_packed(args.get("packed")?)?;
    pool::<I>(backend, args, &table, args.choice("combiner", COMBINERS)?)
}

fn look_up<I: Index>(backend: &dyn Backend, args: &Args<'_>, table: impl AsTable) -> Outputs {
    let mut lookup = EmbeddingLookup::new();
    if let Some(limit) = args.get("max_norm")? {
        lookup = lookup.max_norm(limit);
    }
    if args.is_ragged("ids") {
        one(lookup.run(backend, table, args.get::<RaggedTensor<I>>("ids")?)?)
    } else {
        one(lookup.run(backend, table, args.get::<Tensor<I>>("ids")?)?)
    }
}

fn pool<I: Index>(
    backend: &dyn Backend,
    args: &Args<'_>,
    table: impl AsTable<Element: Number>,
    combiner: Combiner,
) -> Outputs {
    let mut bag = EmbeddingBag::new(combiner);
    if let Some(limit) = args.get("max_norm")? {
        bag = bag.max_norm(limit);
    }
    if let Some(id) = args.get::<Option<i64>>("skip_id")? {
        bag = bag.skip_id(id);
    }
    let run = |bag: EmbeddingBag<'_>| {
        if args.is_ragged("ids") {
            one(bag.run(backend, table, args.get::<RaggedTensor<I>>("ids")?)?)
        } else {
            one(bag.run(backend, table, args.get::<Tensor<I>>("ids")?)?)
        }
    };
    if !args.has("weights") {
        return run(bag);
    }
    with_type!(args.dtype("weights")?, W: floats => if args.is_ragged("weights") {
        run(bag.weights(&args.get::<RaggedTensor<W>>("weights")?))
    } else {
        run(bag.weights(&args.get::<Tensor<W>>("weights")?))
    })
}
