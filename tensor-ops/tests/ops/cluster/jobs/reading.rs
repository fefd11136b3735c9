//! Lookups, bags and search.

use tensor_ops::cluster::{Communicator, Distributed, Shard};
use tensor_ops::*;

use super::data::*;

/// Calls `$check` with each kind of table of floats, whole and distributed.
macro_rules! on_float_tables {
    ($world:ident, $check:ident) => {
        for (turn, (rows, partition)) in LAYOUTS.into_iter().enumerate() {
            // Whole numbers give a search ties.
            let whole = floats(turn, &[rows, [2, 10, 34, 2][turn]]);
            let whole = if turn == 3 { whole.cast::<i8>()?.cast()? } else { whole };
            let (own, halves) = (shard_of($world, &whole, partition), whole.cast::<f16>()?);
            $check($world, turn, &whole, &spread($world, &whole, partition)?)?;
            $check($world, turn, &halves, &spread($world, &halves, partition)?)?;
            let bytes = Distributed::from_shard($world, Int8Table::quantize(&own)?, partition)?;
            $check($world, turn, &Int8Table::quantize(&whole)?, &bytes)?;
            let nibbles = Distributed::from_shard($world, Int4Table::quantize(&own)?, partition)?;
            $check($world, turn, &Int4Table::quantize(&whole)?, &nibbles)?;
        }
    };
}

/// `bags` with some ids below the table and some beyond it.
pub fn straying(bags: &RaggedTensor<i64>, rows: usize) -> Result<RaggedTensor<i32>> {
    bags.map_values(|id| [id, -1, id, id, id + rows as i64][id as usize % 5] as i32)
}

pub fn lookups_give_the_bits_of_one_process(world: &dyn Communicator) -> Result<()> {
    on_float_tables!(world, check_lookups);
    let (numbers, plain) = (ids(1, 90, 1 << 40), EmbeddingLookup::new());
    let flags = Tensor::from_fn([30, 1, 3], |n| numbers.as_slice()[n] % 2 == 0)?;
    let (nothing, own) = (Tensor::<f64>::zeros([30, 0])?, ids(world.rank(), 40, 30).cast::<u16>()?);
    let found = plain.run_distributed(CPU, &spread(world, &numbers, Partition::Mod)?, &own)?;
    assert_same(&found, &plain.run(CPU, &numbers, &own)?);
    let found = plain.run_distributed(CPU, &spread(world, &flags, Partition::Div)?, &own)?;
    assert_same(&found, &plain.run(CPU, &flags, &own)?);
    let found = plain.run_distributed(CPU, &spread(world, &nothing, Partition::Mod)?, &own)?;
    assert_eq!(found.shape(), [40, 0]);
    Ok(())
}

fn check_lookups<A: Shard<Element: Float>>(
    world: &dyn Communicator,
    turn: usize,
    whole: &A,
    table: &Distributed<'_, A>,
) -> Result<()> {
    let (rows, plain) = (table.shape()[0], EmbeddingLookup::new());
    let own = bags(turn, world.rank(), rows);
    assert_eq!(plain.run_distributed(CPU, table, &own)?, plain.run(CPU, whole, &own)?);

    let grid = ids(world.rank(), 12, rows).reshape([3, 4])?;
    let (strided, limited) = (grid.transpose([1, 0])?, plain.clone().max_norm(3.0));
    let found = limited.run_distributed_as::<f64, _>(CPU, table, &strided)?;
    assert_same(&found, &limited.run_as(CPU, whole, &strided)?);

    let strays = straying(&own, rows)?;
    for policy in [OutOfRange::Skip, OutOfRange::Row(rows - 1)] {
        let lookup = plain.clone().skip_id(0).out_of_range(policy);
        let expected = lookup.run(CPU, whole, strays.flat_values())?;
        let mut found = Tensor::zeros(expected.shape())?;
        lookup.run_distributed_into(CPU, table, &strays, &mut found)?;
        assert_same(&found, &expected);
    }
    Ok(())
}

pub fn bags_give_the_bits_of_one_process(world: &dyn Communicator) -> Result<()> {
    on_float_tables!(world, check_bags);
    Ok(())
}

fn check_bags<A: Shard<Element: Float>>(
    world: &dyn Communicator,
    turn: usize,
    whole: &A,
    table: &Distributed<'_, A>,
) -> Result<()> {
    let rows = table.shape()[0];
    let own = bags(turn, world.rank(), rows);
    let (strays, weights) = (straying(&own, rows)?, floats(turn, &[own.as_slice().len()]));
    for combiner in [Combiner::Sum, Combiner::Mean, Combiner::SqrtN, Combiner::Max] {
        let plain = EmbeddingBag::new(combiner);
        assert_same(&plain.run_distributed(CPU, table, &own)?, &plain.run(CPU, whole, &own)?);

        let bag = plain.max_norm(3.0).skip_id(-1).out_of_range(OutOfRange::Row(0));
        let bag = if combiner == Combiner::Max { bag } else { bag.weights(&weights) };
        let found = bag.run_distributed_as::<f32>(CPU, table, &strays)?;
        assert_same(&found, &bag.run_as(CPU, whole, &strays)?);
    }

    let (mean, later) = (EmbeddingBag::new(Combiner::Mean), own.slice_rows(own.nrows() / 2..)?);
    let mut wide = Tensor::zeros([later.nrows(), table.shape()[1] + 1])?;
    mean.run_distributed_into(CPU, table, &later, wide.slice_mut(s![.., 1..])?)?;
    assert_same(&wide.slice(s![.., 1..])?.to_tensor()?, &mean.run(CPU, whole, &later)?);

    let nested = RaggedTensor::from_row_lengths(own.clone(), [0, own.nrows()])?;
    let found = mean.run_distributed_ragged(CPU, table, &nested)?;
    assert_eq!(found, mean.run_ragged(CPU, whole, &nested)?);
    Ok(())
}

pub fn search_gives_the_hits_of_one_process(world: &dyn Communicator) -> Result<()> {
    on_float_tables!(world, check_search);
    Ok(())
}

fn check_search<A: Shard<Element: Float>>(
    world: &dyn Communicator,
    turn: usize,
    whole: &A,
    table: &Distributed<'_, A>,
) -> Result<()> {
    let (rows, width) = (table.shape()[0], table.shape()[1]);
    let seen = bags(turn, world.rank(), rows);
    let queries = floats(world.rank(), &[seen.nrows(), width]);
    let allowed = Tensor::from_fn([rows], |id| id % 7 != 3)?;
    let own_flags = shard_of(world, &allowed, table.layout().partition());
    for (k, metric) in [(0, Metric::Cosine), (5, Metric::InnerProduct), (200, Metric::SquaredL2)] {
        let search = Search::new(k).metric(metric);
        assert_eq!(
            search.run_distributed(CPU, table, &queries)?,
            search.run(CPU, whole, &queries)?
        );

        let filter = Filter::new().exclude(&seen);
        let expected =
            search.run_filtered(CPU, whole, &queries, &filter.clone().allow(&allowed))?;
        let filter = filter.allow(&own_flags);
        assert_eq!(search.run_distributed_filtered(CPU, table, &queries, &filter)?, expected);
    }
    Ok(())
}
