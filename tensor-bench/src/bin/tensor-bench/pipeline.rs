//! Serving from end to end, on both backends.
//!
//! Bags of ids go to disk and back, and are pooled from a sharded table. Each bag is scored against
//! some of the table's rows, the items. Its best items each get a vote, and the very best one is
//! also given the bag's vector, as in a step of k-means.

use std::fs;

use clap::Args;
use tensor_bench::{Answer, Result, Stages, components, folders};
use tensor_core::{Backend, Element, Parallel, Partition, Sequential, Sharded, Tensor, s};
use tensor_ops::{
    Combiner, EmbeddingBag, EmbeddingLookup, Matmul, Reduce, Scatter, ScatterRows, TopK,
};
use tensor_ragged::RaggedTensor;
use tensor_serde::{Load, Save};

use crate::learning;
use crate::source::{Source, up_to};

const ITEMS: usize = 2048;
const BEST: usize = 10;
/// Bags are scored this many at a time, so that the scores stay small however many bags there are.
const BATCH: usize = 8192;
const MOST_SHARDS: usize = 1 << 16;

/// The pipeline's data, and how it is laid out.
#[derive(Args, Debug)]
pub struct Options {
    /// How many shards the table is split into
    #[arg(long, default_value_t = 8, value_parser = up_to(MOST_SHARDS))]
    shards: usize,
    #[command(flatten)]
    source: Source,
}

/// Runs the pipeline and prints each stage's times.
///
/// # Errors
///
/// If the data cannot be read or does not fit together, or the backends' results differ.
pub fn run(options: &Options) -> Result<()> {
    let (table, ids) = options.source.load()?;
    let (rows, width) = (table.shape()[0], table.shape()[1]);
    let table = Sharded::split(table, options.shards, Partition::Mod)?;
    let item_ids =
        Tensor::from_fn([ITEMS.min(rows)], |item| (item * (rows / ITEMS).max(1)) as i64)?;
    let parallel = Parallel::new();
    println!("Table:   {rows} x {width}, shards: {}", options.shards);
    println!("Ids:     {} in {} bags", ids.flat_values().len(), ids.nrows());
    println!("Threads: {}\n", parallel.threads());

    let mut stages = Stages::new(&Sequential, &parallel);
    let learnt =
        options.source.records().map(|records| learning::run(&mut stages, records)).transpose()?;
    let ids = through_disk(&mut stages, &ids)?;
    let pool = EmbeddingBag::new(Combiner::Mean);
    let bags =
        stages.run("embedding_bag", |backend| Ok(pool.run(backend, &table, &ids)?), whole)?;
    let lookup =
        |backend: &dyn Backend| Ok(EmbeddingLookup::new().run(backend, &table, &item_ids)?);
    let items = stages.run("embedding_lookup", lookup, whole)?;
    let votes = vote(&mut stages, &bags, &items)?;

    let winner = TopK::new(1).run(&Sequential, &votes)?;
    let (id, count) = (item_ids[[winner.indices[[0]] as usize]], winner.values[[0]]);
    println!("{}\n", stages.table());
    learnt.iter().for_each(|learnt| println!("{learnt}"));
    println!(
        "Of {} items, row {id} is most often among a bag's best: {count} times.",
        item_ids.len()
    );
    println!("Every stage's results were compared, and are identical on both backends.");
    Ok(())
}

pub fn whole<T: Element>(tensor: &Tensor<T>) -> Result<Answer> {
    Ok(vec![tensor.clone().into()])
}

fn through_disk(stages: &mut Stages<'_>, ids: &RaggedTensor<i64>) -> Result<RaggedTensor<i64>> {
    let folder = folders::scratch()?;
    let path = folder.path().join("ids.tsr");
    // Syncing would time the disk, which is the same for both backends.
    let save = |backend: &dyn Backend| Ok(Save::new().sync(false).run(backend, &path, ids)?);
    stages.run("save", save, |()| whole(&Tensor::from(fs::read(&path)?)))?;
    let load = |backend: &dyn Backend| Ok(Load::new().run(backend, &path)?);
    let loaded = stages.run("load", load, |ids: &RaggedTensor<i64>| Ok(components(ids)))?;
    if loaded == *ids {
        Ok(loaded)
    } else {
        Err("the ids changed on their way through the disk".into())
    }
}

/// How often each item is among the best for a bag.
fn vote(stages: &mut Stages<'_>, bags: &Tensor<f32>, items: &Tensor<f32>) -> Result<Tensor<i64>> {
    let (count, by_columns) = (items.shape()[0], items.transpose([1, 0])?);
    let top_k = TopK::new(BEST.min(count));
    let (count_votes, add_rows) =
        (Scatter::along(0).reduce(Reduce::Add), ScatterRows::new().reduce(Reduce::Add));
    let (mut votes, mut sums) =
        (Tensor::<i64>::zeros([count])?, Tensor::<f32>::zeros(items.shape())?);
    for first in (0..bags.shape()[0]).step_by(BATCH) {
        let batch = bags.slice_rows(first..bags.shape()[0].min(first + BATCH))?;
        let score = |backend: &dyn Backend| Ok(Matmul::new().run(backend, &batch, &by_columns)?);
        let scores = stages.run("matmul", score, whole)?;
        let best = stages.run(
            "top_k",
            |backend| Ok(top_k.run(backend, &scores)?),
            |best| Ok(vec![best.values.clone().into(), best.indices.clone().into()]),
        )?;

        let (all, nearest) = (best.indices.reshape([-1])?, best.indices.slice(s![.., 0])?);
        let scatter = |backend: &dyn Backend| Ok(count_votes.run_copy(backend, &votes, &all, 1)?);
        votes = stages.run("scatter", scatter, whole)?;
        let scatter =
            |backend: &dyn Backend| Ok(add_rows.run_copy(backend, &sums, &nearest, &batch)?);
        sums = stages.run("scatter_rows", scatter, whole)?;
    }
    Ok(votes)
}
