//! Lookups, top-k, scatter, gather and search. The generic ones serve the sweep over types too.

use tensor_core::{Element, Index, Int8Table, Number, Partition, Sharded, Tensor};
use tensor_ops::{AsTable, Combiner, EmbeddingBag, EmbeddingLookup, GatherNd, Hits, Reduce};
use tensor_ops::{Scatter, ScatterRows, Search, TopK};

use crate::contender::{Call, SharedBackend};
use crate::error::Result;
use crate::inputs::Inputs;

fn sharded(inputs: &Inputs) -> Result<Sharded<f32>> {
    Ok(Sharded::split(inputs.tensor::<f32>("table")?, inputs.count("shards")?, Partition::Mod)?)
}

pub(crate) fn lookup_into<T: Element, I: Index>(
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (table, ids) = (inputs.tensor::<T>("table")?, inputs.tensor::<I>("ids")?);
    Ok(Call::reusing(Tensor::zeros([ids.len(), table.shape()[1]])?, move |out| {
        Ok(EmbeddingLookup::new().run_into(&*backend, &table, &ids, out)?)
    }))
}

pub(crate) fn lookup_sharded(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (table, ids) = (sharded(inputs)?, inputs.tensor::<i64>("ids")?);
    Ok(Call::fresh(move || Ok(EmbeddingLookup::new().run(&*backend, &table, &ids)?)))
}

fn sum_bags<I: Index>(
    table: impl AsTable<Element: Number> + 'static,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let ids = inputs.ragged::<I>("ids")?;
    Ok(Call::fresh(move || Ok(EmbeddingBag::new(Combiner::Sum).run(&*backend, &table, &ids)?)))
}

pub(crate) fn bag<T: Number, I: Index>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    sum_bags::<I>(inputs.tensor::<T>("table")?, inputs, backend)
}

pub(crate) fn bag_sharded(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    sum_bags::<i64>(sharded(inputs)?, inputs, backend)
}

pub(crate) fn bag_int8(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    sum_bags::<i64>(Int8Table::from_packed(inputs.tensor("table")?)?, inputs, backend)
}

pub(crate) fn top_k<T: Element>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let x = inputs.tensor::<T>("x")?;
    let top_k = TopK::new(inputs.count("k")?).axis(inputs.count("axis")?.try_into()?);
    Ok(Call::new(
        move || Ok(top_k.run(&*backend, &x)?),
        |best| Ok(vec![best.values.into(), best.indices.into()]),
    ))
}

pub(crate) fn scatter<T: Element, I: Index>(
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (index, source) = (inputs.tensor::<I>("index")?, inputs.tensor::<T>("source")?);
    let scatter = Scatter::along(inputs.count("axis")?.try_into()?).reduce(Reduce::Add);
    Ok(Call::reusing(inputs.copy("destination")?, move |destination| {
        Ok(scatter.run(&*backend, destination, &index, &source)?)
    }))
}

fn scatter_rows<T: Element, I: Index>(
    reduce: Reduce,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (index, source) = (inputs.tensor::<I>("index")?, inputs.tensor::<T>("source")?);
    Ok(Call::reusing(inputs.copy("destination")?, move |destination| {
        Ok(ScatterRows::new().reduce(reduce).run(&*backend, destination, &index, &source)?)
    }))
}

pub(crate) fn scatter_rows_add<T: Element, I: Index>(
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    scatter_rows::<T, I>(Reduce::Add, inputs, backend)
}

pub(crate) fn scatter_rows_max(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    scatter_rows::<f32, i64>(Reduce::Max, inputs, backend)
}

pub(crate) fn gather_nd(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (x, index) = (inputs.tensor::<f32>("x")?, inputs.tensor::<i64>("index")?);
    Ok(Call::fresh(move || Ok(GatherNd::new().run(&*backend, &x, &index)?)))
}

pub(crate) fn search(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (table, queries) = (inputs.tensor::<f32>("table")?, inputs.tensor::<f32>("queries")?);
    let k = inputs.count("k")?;
    let read = move |hits: Hits| {
        let shape = [hits.ids.nrows(), k];
        let (scores, ids) = (hits.scores.flat_values(), hits.ids.flat_values());
        Ok(vec![scores.reshape(shape)?.into(), ids.reshape(shape)?.into()])
    };
    Ok(Call::new(move || Ok(Search::new(k).run(&*backend, &table, &queries)?), read))
}
