//! What travels.

use std::cell::Cell;
use std::io;

use tensor_ops::cluster::{
    Communicator, Distributed, DistributedBags, DistributedSteps, all_reduce,
};
use tensor_ops::*;

use super::data::*;

/// A communicator that shows `watch` the bytes of each exchange, before it begins.
pub struct Watched<'a, F> {
    pub world: &'a dyn Communicator,
    pub watch: F,
}

impl<F: Fn(usize)> Communicator for Watched<'_, F> {
    fn rank(&self) -> usize {
        self.world.rank()
    }

    fn size(&self) -> usize {
        self.world.size()
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        (self.watch)(outgoing.iter().flatten().map(|part| part.len()).sum());
        self.world.all_to_all(outgoing, incoming)
    }
}

pub fn the_bytes_sent_follow_the_formula(world: &dyn Communicator) -> Result<()> {
    let (size, sent) = (world.size(), Cell::new(0));
    let world = &Watched { world, watch: |bytes| sent.update(|sent| sent + bytes) };
    // Each rank sends the others their share of `bytes`, and a header of 40 bytes in each round.
    let assert_sent = |bytes: usize, rounds: usize| {
        assert_eq!(sent.take(), (size - 1) * (bytes / size + 40 * rounds));
    };
    let (distinct, count, width) = (120, 600, 32);
    let own = Tensor::from_fn([count / 10, 10], |n| (n + world.rank()) % distinct)?;
    let mut table = spread(world, &floats(0, &[1000, width]), Partition::Mod)?;
    let bytes =
        Distributed::from_shard(world, Int8Table::quantize(table.shard())?, Partition::Mod)?;
    let sum = EmbeddingBag::new(Combiner::Sum);
    sent.take();

    sum.run_distributed(CPU, &table, &own)?;
    assert_sent(distinct * (4 * width + 8), 4);
    sum.run_distributed(CPU, &bytes, &own)?;
    assert_sent(distinct * (width + 8 + 8), 4);
    ScatterRows::new().run_distributed(
        CPU,
        &mut table,
        own.as_slice(),
        floats(1, &[count, width]),
    )?;
    assert_sent(count * (4 * width + 8), 4);
    let (mut adam, upstream) =
        (Adam::new(0.1).state_for(table.shard())?, floats(1, &[count / 10, width]));
    adam.step_bags_distributed(CPU, &mut table, &sum, &own, upstream)?;
    assert_sent(distinct * (4 * width + 8), 4);
    all_reduce(world, &mut [1.0f32; 1200], Reduce::Add)?;
    assert_sent(2 * 4 * 1200, 3);
    Ok(())
}

pub fn many_tables_take_no_more_rounds_than_two(world: &dyn Communicator) -> Result<()> {
    let exchanges = Cell::new(0);
    let world = &Watched { world, watch: |_| exchanges.update(|count| count + 1) };
    let (sum, own) = (EmbeddingBag::new(Combiner::Sum), ids(world.rank(), 5, 20));
    let exchanges_for = |count: usize| -> Result<usize> {
        let tables = (0..count).map(|n| spread(world, &floats(n, &[20, 3]), Partition::Mod));
        let mut tables = tables.collect::<Result<Vec<_>>>()?;
        let optimizers = tables.iter().map(|table| Sgd::new(0.1).state_for(table.shard()));
        let mut optimizers = optimizers.collect::<Result<Vec<_>>>()?;
        exchanges.take();
        let bags = tables
            .iter()
            .fold(DistributedBags::new(world), |bags, table| bags.part(&sum, table, &own));
        let pooled = bags.run(CPU)?;
        let gradients = bags.gradients(CPU, pooled)?;
        let mut steps = DistributedSteps::new(world);
        for ((table, gradient), optimizer) in tables.iter_mut().zip(&gradients).zip(&mut optimizers)
        {
            steps = steps.part(table, gradient, optimizer);
        }
        steps.run(CPU).map(|()| exchanges.take())
    };
    assert_eq!(exchanges_for(30)?, exchanges_for(2)?);
    Ok(())
}
