//! Tables and batches that all ranks draw alike.

use tensor_core::kernel::{SplitMix64, as_bytes};
use tensor_ops::cluster::{Communicator, Distributed};
use tensor_ops::*;

pub const CPU: &dyn Backend = &Sequential;

/// Rows and partitions. With one or two rows, some ranks have none.
pub const LAYOUTS: [(usize, Partition); 4] =
    [(1, Partition::Mod), (2, Partition::Div), (101, Partition::Mod), (101, Partition::Div)];

/// In (-4, 4) with a full mantissa, so that the order of additions shows in the result.
pub fn floats(seed: usize, shape: &[usize]) -> Tensor<f32> {
    Tensor::from_fn(shape, |n| {
        let draw = SplitMix64::new(seed as u64).at(n as u64);
        ((draw >> 11) as f64 / (1u64 << 50) as f64 - 4.0) as f32
    })
    .unwrap()
}

pub fn ids(seed: usize, count: usize, rows: usize) -> Tensor<i64> {
    let mut draws = SplitMix64::new(seed as u64).fork(1);
    Tensor::from_fn([count], |_| draws.below(rows) as i64).unwrap()
}

/// The bags of `rank` in some `turn`. Their number differs by rank, and the ranks take turns to have none.
pub fn bags(turn: usize, rank: usize, rows: usize) -> RaggedTensor<i64> {
    let (seed, count) = (100 * turn + rank, [12, 7, 0, 1, 9][(turn + rank) % 5]);
    let lengths = ids(seed, count, 9);
    let values = ids(seed + 50, lengths.iter().sum::<i64>() as usize, rows);
    RaggedTensor::from_row_lengths(values, &lengths).unwrap()
}

/// This rank's rows of `whole`.
pub fn shard_of<T: Element>(
    world: &dyn Communicator,
    whole: &Tensor<T>,
    partition: Partition,
) -> Tensor<T> {
    let shards = Sharded::split_on(CPU, whole, world.size(), partition).unwrap();
    shards.into_shards().swap_remove(world.rank())
}

pub fn spread<'w, T: Element>(
    world: &'w dyn Communicator,
    whole: &Tensor<T>,
    partition: Partition,
) -> Result<Distributed<'w, Tensor<T>>> {
    Distributed::from_shard(world, shard_of(world, whole, partition), partition)
}

#[track_caller]
pub fn assert_same<T: Element>(actual: &Tensor<T>, expected: &Tensor<T>) {
    assert_eq!(actual.shape(), expected.shape());
    let bits = |tensor: &Tensor<T>| as_bytes(tensor.as_slice()).to_vec();
    assert!(bits(actual) == bits(expected), "{actual:?} is not {expected:?}");
}

/// Fails unless this rank's shard of `table` holds its rows of `whole`.
#[track_caller]
pub fn assert_holds<T: Element>(
    world: &dyn Communicator,
    table: &Distributed<'_, Tensor<T>>,
    whole: &Tensor<T>,
) {
    assert_same(table.shard(), &shard_of(world, whole, table.layout().partition()));
}
