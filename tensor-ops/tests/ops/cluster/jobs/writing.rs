//! Scatters and reductions.

use tensor_ops::cluster::{AllReduce, Communicator};
use tensor_ops::*;

use super::data::*;

const REDUCTIONS: [Reduce; 6] =
    [Reduce::Replace, Reduce::Add, Reduce::Multiply, Reduce::Mean, Reduce::Min, Reduce::Max];

pub fn scatters_apply_the_batches_in_rank_order(world: &dyn Communicator) -> Result<()> {
    check_scatters::<f32>(world)?;
    check_scatters::<f16>(world)?;

    let mut flags = Tensor::<bool>::zeros([20, 2])?;
    let (mut table, mark) = (spread(world, &flags, Partition::Mod)?, ScatterRows::new());
    mark.run_distributed(CPU, &mut table, ids(world.rank(), 4, 20), true)?;
    (0..world.size()).try_for_each(|rank| mark.run(CPU, &mut flags, ids(rank, 4, 20), true))?;
    assert_holds(world, &table, &flags);
    Ok(())
}

fn check_scatters<T: Element>(world: &dyn Communicator) -> Result<()> {
    for (rows, partition) in LAYOUTS {
        for (turn, reduce) in REDUCTIONS.into_iter().enumerate() {
            let mut whole = floats(turn, &[rows, 2, 3]).cast::<T>()?;
            let mut table = spread(world, &whole, partition)?;
            let batch = |rank| {
                let index = bags(turn, rank, rows).flat_values().clone();
                let values = floats(rank, &[index.len(), 2, 3]).cast::<T>().unwrap();
                (index, values)
            };
            let (indices, values): (Vec<_>, Vec<_>) = (0..world.size()).map(batch).unzip();
            let scatter = ScatterRows::new().reduce(reduce).include_self(rows % 2 == 1);
            scatter.run_distributed(
                CPU,
                &mut table,
                &indices[world.rank()],
                &values[world.rank()],
            )?;
            scatter.run(CPU, &mut whole, concat(&indices, 0)?, concat(&values, 0)?)?;
            assert_holds(world, &table, &whole);
        }
    }
    Ok(())
}

pub fn all_reduce_combines_in_rank_order(world: &dyn Communicator) -> Result<()> {
    let size = world.size();
    for len in [0, 1, 2, 7, 10_001] {
        let terms = Vec::from_iter((0..size).map(|rank| floats(rank, &[len])));
        for reduce in REDUCTIONS {
            let step = |total: f32, term: f32| match reduce {
                Reduce::Add | Reduce::Mean => total + term,
                Reduce::Multiply => total * term,
                Reduce::Min => total.min(term),
                Reduce::Max => total.max(term),
                _ => term,
            };
            let divisor = if reduce == Reduce::Mean { size as f32 } else { 1.0 };
            let total =
                |n| terms.iter().map(|all| all.as_slice()[n]).reduce(step).unwrap() / divisor;
            let mut data = floats(world.rank(), &[len]);
            AllReduce::new(reduce).run(CPU, world, &mut data)?;
            assert_same(&data, &Tensor::from_fn([len], total)?);
        }
    }

    let (add, rank) = (AllReduce::new(Reduce::Add), world.rank() as i64);
    let mut grid = tensor![[1, rank], [2, rank]];
    add.run(CPU, world, grid.slice_mut(s![.., 0])?)?;
    assert_eq!(grid, [[size as i64, rank], [2 * size as i64, rank]]);

    // One at a time, the ones would be rounded away.
    let mut half = [f16::from_f32(if rank == 0 { 2048.0 } else { 1.0 })];
    add.run(CPU, world, &mut half)?;
    assert_eq!(half, [f16::from_f32(2047.0 + size as f32)]);
    Ok(())
}
