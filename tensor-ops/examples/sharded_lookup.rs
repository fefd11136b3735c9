//! An embedding table in shards: where its rows live, and how to look them up, pool and update them.

use tensor_ops::{
    Combiner, EmbeddingBag, Parallel, Partition, Reduce, Result, ScatterRows, Sharded, Tensor,
    embedding_bag, embedding_lookup, gather, ragged, s, tensor,
};

fn main() -> Result<()> {
    partitions()?;
    let weights = Tensor::arange(0.0f32, 14.0, 1.0)?.reshape([7, 2])?;
    let mut table = Sharded::split(&weights, 3, Partition::Mod)?;
    lookups(&table)?;
    feature_matrix(&table)?;

    let step = ScatterRows::new().reduce(Reduce::Add);
    step.run_sharded(&Parallel::new(), &mut table, [5, 5], [[0.25, 0.25], [0.5, 0.5]])?;
    println!("\nrow 5 after two updates by global id: {:?}", table.row(5)?);
    let moved = table.reshard(2, Partition::Div)?;
    println!("and in two contiguous shards: {:?}", moved.row(5)?);
    Ok(())
}

/// The same shards are different tables under `Mod` and `Div`.
fn partitions() -> Result<()> {
    let ids = [2, 0, 2, 1, 2, 3];
    println!("shards [1, 2] and [10, 20] at {ids:?}");
    for partition in [Partition::Mod, Partition::Div] {
        let table = Sharded::from_shards([tensor![1, 2], tensor![10, 20]], partition)?;
        let (found, home) = (embedding_lookup(&table, ids)?, table.locate(2)?);
        println!("{partition:?}: {found}, as id 2 is row {} of shard {}", home.row, home.shard);
    }
    Ok(())
}

fn lookups(table: &Sharded<f32>) -> Result<()> {
    let rows = embedding_lookup(table, [[0, 1, 2], [6, 5, 4]])?;
    println!("\nids of shape [batch, fields] give {:?}", rows.shape());
    println!("field 2 of each:\n{}", gather(rows.transpose([1, 0, 2])?, 2, 0)?);

    let bags = ragged![[1, 2], [], [3, 4, 6]];
    println!("\nragged ids {bags} give {}", embedding_lookup(table, &bags)?);
    println!("and their means:\n{}", embedding_bag(table, &bags, Combiner::Mean)?);
    if let Err(error) = embedding_bag(table, ragged![[1], [2, 7]], Combiner::Sum) {
        println!("a bad id: {error}");
    }
    Ok(())
}

/// Each bag writes its own columns of one matrix, so nothing is concatenated.
fn feature_matrix(table: &Sharded<f32>) -> Result<()> {
    let backend = Parallel::new();
    let mut features = Tensor::zeros([2, 4])?;

    let (clicks, recency) = (ragged![[0, 6], [3]], ragged![[0.25f32, 0.75], [1.0]]);
    let weighted = EmbeddingBag::new(Combiner::Sum).weights(&recency);
    weighted.run_into(&backend, table, &clicks, features.slice_mut(s![.., ..2])?)?;

    let padded_tags = [[1, 2, -1], [5, -1, -1]];
    let unpadded = EmbeddingBag::new(Combiner::Max).skip_id(-1);
    unpadded.run_into(&backend, table, padded_tags, features.slice_mut(s![.., 2..])?)?;

    println!("\nweighted clicks beside the maximum of padded tags:\n{features}");
    Ok(())
}
