//! Faults after which a job can go on.

use std::fmt::Debug;

use tensor_ops::cluster::{Communicator, Distributed, all_reduce};
use tensor_ops::*;

use super::data::*;

/// Fails unless `result` is the error that one process gives as `local`, blamed on `culprit`.
#[track_caller]
pub fn assert_blames<R: Debug>(
    world: &dyn Communicator,
    culprit: usize,
    result: Result<R>,
    local: Result<R>,
) {
    let (error, local) = (result.unwrap_err(), local.unwrap_err());
    let blame = if world.size() > 1 { format!("rank {culprit}: ") } else { String::new() };
    assert_eq!((error.kind(), error.to_string()), (local.kind(), format!("{blame}{local}")));
}

#[track_caller]
pub fn assert_says<R: Debug>(result: Result<R>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

pub fn bad_input_on_one_rank_fails_on_all_and_writes_nothing(
    world: &dyn Communicator,
) -> Result<()> {
    let whole = floats(1, &[10, 2]);
    let (mut table, mut copy) = (spread(world, &whole, Partition::Mod)?, floats(1, &[10, 2]));
    let (lookup, sum) = (EmbeddingLookup::new(), EmbeddingBag::new(Combiner::Sum));
    let (scatter, search) = (ScatterRows::new(), Search::new(2));
    let (good, bad) = (ragged![[0, 1, 2], [3, 9]], ragged![[0, 1, 2], [3, 10]]);
    for culprit in 0..world.size() {
        let is_good = world.rank() != culprit;
        let own = if is_good { &good } else { &bad };
        let result = lookup.run_distributed(CPU, &table, own);
        assert_blames(world, culprit, result, lookup.run(CPU, &whole, &bad));
        let result = sum.run_distributed(CPU, &table, own);
        assert_blames(world, culprit, result, sum.run(CPU, &whole, &bad));
        let result = scatter.run_distributed(CPU, &mut table, own.flat_values(), 7.0);
        assert_blames(world, culprit, result, scatter.run(CPU, &mut copy, bad.flat_values(), 7.0));

        let (weights, len) = ([1.0f32; 5], if is_good { 5 } else { 4 });
        let result = sum.clone().weights(&weights[..len]).run_distributed(CPU, &table, &good);
        assert_blames(
            world,
            culprit,
            result,
            sum.clone().weights(&weights[..4]).run(CPU, &whole, &good),
        );

        // This one shows only once the rows have arrived.
        let mut out = [0.0; 5];
        let result = sum.run_distributed_into(CPU, &table, &good, &mut out[..9 - len]);
        assert_blames(world, culprit, result, sum.run_into(CPU, &whole, &good, &mut out));

        let (row, odd) = (floats(2, &[1, if is_good { 2 } else { 3 }]), floats(2, &[1, 3]));
        let result = scatter.run_distributed(CPU, &mut table, [4], &row);
        assert_blames(world, culprit, result, scatter.run(CPU, &mut copy, [4], &odd));
        let result = search.run_distributed(CPU, &table, &row);
        assert_blames(world, culprit, result, search.run(CPU, &whole, &odd));

        let twin = (!is_good).then(|| table.shard().clone());
        let result = scatter.run_distributed(CPU, &mut table, good.flat_values(), 7.0);
        assert_says(result, ErrorKind::SharedStorage, &["make_unique"]);
        drop(twin);

        let mut data = floats(3, &[8]);
        let twin = (!is_good).then(|| data.clone());
        assert_says(all_reduce(world, &mut data, Reduce::Add), ErrorKind::SharedStorage, &[]);
        assert_same(&twin.unwrap_or(data), &floats(3, &[8]));

        assert_holds(world, &table, &whole);
        assert_same(&sum.run_distributed(CPU, &table, &good)?, &sum.run(CPU, &whole, &good)?);
    }
    // Of several faults, the first in rank order is reported.
    let result = lookup.run_distributed(CPU, &table, [10 + world.rank()]);
    assert_blames(world, 0, result, lookup.run(CPU, &whole, [10]));
    Ok(())
}

pub fn different_calls_fail_on_all_ranks_and_name_both(world: &dyn Communicator) -> Result<()> {
    let (whole, last) = (floats(1, &[10, 2]), world.size() - 1);
    if last == 0 {
        return Ok(());
    }
    let (mut table, twin) =
        (spread(world, &whole, Partition::Mod)?, spread(world, &whole, Partition::Mod)?);
    let (lookup, is_odd) = (EmbeddingLookup::new(), world.rank() == last);
    let differ = |result, usual: &str, odd: &str| {
        let words = [format!("rank 0 calls {usual}"), format!("rank {last} calls {odd}")];
        assert_says::<()>(result, ErrorKind::InvalidArgument, &[&words[0], &words[1]]);
    };

    let result = match is_odd {
        false => ScatterRows::new().run_distributed(CPU, &mut table, [0, 1, 2], 7.0),
        true => lookup.run_distributed(CPU, &table, [1]).map(drop),
    };
    differ(result, "scatter_rows", "embedding_lookup");

    let result = lookup.run_distributed(CPU, if is_odd { &twin } else { &table }, [1]);
    differ(result.map(drop), "embedding_lookup on table", "embedding_lookup on table");

    let scatter = ScatterRows::new().reduce(if is_odd { Reduce::Max } else { Reduce::Add });
    let result = scatter.run_distributed(CPU, &mut table, [0, 1, 2], 7.0);
    differ(result, "scatter_rows (Add", "scatter_rows (Max");

    let result = Search::new(if is_odd { 3 } else { 2 }).run_distributed(CPU, &table, [1.0, 1.0]);
    differ(result.map(drop), "search (k 2", "search (k 3");

    let mut data = vec![1; if is_odd { 3 } else { 2 }];
    let result = all_reduce(world, &mut data, Reduce::Add);
    differ(result, "all_reduce (Add) on i32 [2]", "all_reduce (Add) on i32 [3]");
    assert!(data.iter().all(|&value| value == 1));

    assert_holds(world, &table, &whole);
    assert_same(&lookup.run_distributed(CPU, &table, [7])?, &lookup.run(CPU, &whole, [7])?);
    Ok(())
}

pub fn shards_that_make_no_table_are_refused(world: &dyn Communicator) -> Result<()> {
    let (is_odd, partition) = (world.rank() == world.size() - 1, Partition::Mod);
    let table = |usual: &[usize], odd: &[usize]| {
        Distributed::from_shard(world, floats(0, if is_odd { odd } else { usual }), partition)
    };
    assert_says(table(&[3], &[]), ErrorKind::Shape, &["a scalar has no rows"]);
    let nested = Int8Table::quantize(floats(0, &[4, 2]))?.reshard(2, partition)?;
    let result = Distributed::from_shard(world, nested, partition);
    assert_says(result, ErrorKind::InvalidArgument, &["2 shards of its own"]);
    if world.size() > 1 {
        assert_says(table(&[3, 2], &[4, 2]), ErrorKind::Shape, &["has 3 rows", "give it 4"]);
        assert_says(table(&[3, 2], &[3, 5]), ErrorKind::InvalidArgument, &["[2]", "[5]"]);
        let partition = if is_odd { Partition::Div } else { partition };
        let result = Distributed::from_shard(world, floats(0, &[3]), partition);
        assert_says(result, ErrorKind::InvalidArgument, &["Mod", "Div"]);
    }
    assert_eq!(table(&[3, 2], &[2, 2])?.shape(), [3 * world.size() - 1, 2]);
    Ok(())
}
