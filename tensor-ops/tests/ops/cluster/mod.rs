//! Distributed tables, with ranks as threads.

mod checkpoints;
mod faults;
mod jobs;

use tensor_core::testing::on_every_backend;
use tensor_ops::cluster::{AllReduce, Communicator, Threads};
use tensor_ops::*;

use jobs::data::*;

fn on_one_to_four_ranks(job: fn(&dyn Communicator) -> Result<()>) {
    for ranks in 1..=4 {
        Threads::new(ranks).run(job).unwrap();
    }
}

jobs::test_each_job!(on_one_to_four_ranks);

#[test]
fn every_backend_gives_the_same_bits() {
    let job = |world: &dyn Communicator| {
        let (whole, own) = (floats(0, &[300, 5]), ids(world.rank(), 3000, 300));
        let (sum, add) =
            (EmbeddingBag::new(Combiner::Sum).skip_id(7), ScatterRows::new().reduce(Reduce::Add));
        let step = |backend: &dyn Backend| -> Result<_> {
            let mut table = spread(world, &whole, Partition::Mod)?;
            add.run_distributed(backend, &mut table, &own, floats(world.rank(), &[3000, 5]))?;
            let bags = own.reshape([-1, 10])?;
            let mut adam = Adam::new(0.1).state_for(table.shard())?;
            adam.step_bags_distributed(backend, &mut table, &sum, &bags, &whole)?;
            let mut pooled = sum.run_distributed(backend, &table, &bags)?;
            AllReduce::new(Reduce::Mean).run(backend, world, &mut pooled)?;
            Ok((Search::new(3).run_distributed(backend, &table, pooled.slice_rows(..5)?)?, pooled))
        };
        let expected = step(CPU)?;
        on_every_backend(|backend| assert_eq!(step(backend).unwrap(), expected));
        Ok(())
    };
    Threads::new(2).run(job).unwrap();
}
